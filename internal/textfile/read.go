package textfile

import (
	"io"
	"os"
	"strings"
)

// File is a text and the name to show for it.
type File struct{ Name, Text string }

// Skipped is something in a folder that was not read, and why.
type Skipped struct {
	Name, Reason string
	// Ignored is true of what is hidden or named by an ignore file: nothing is wrong with it. An
	// ignored folder is listed once, and not entered.
	Ignored bool
}

// Options say how a folder is read.
type Options struct {
	// NoIgnore turns off every ignore file. Hidden files stay out.
	NoIgnore bool
	// MayBeEmpty lets a folder hold no text.
	MayBeEmpty bool
}

// Read reads a file, a pipe, standard input if path is "-", or a folder with
// all below it in sorted order. What is named must hold text. What a folder
// holds besides text is skipped and listed, also beside the error of a folder
// with no text at all. More than 256 MiB in all is refused.
//
// A folder's files are those that ripgrep would search: none that is hidden, a link, or named by
// .rgignore, .ignore, .gitignore or git's excludes. Unlike ripgrep, a .gitignore in or below the
// folder also holds outside a repository, since a copy of a checkout has the same secrets.
//
// CRLF and CR become LF, so that a document gives the same tokens however it was
// saved. Decode is for text that must stay as it is.
func Read(path string, stdin io.Reader, options Options) ([]File, []Skipped, error) {
	return read(path, stdin, options, maxBytes)
}

func read(path string, stdin io.Reader, options Options, limit int64) ([]File, []Skipped, error) {
	var file File
	var refused *refusal
	if path == "-" {
		file, refused = readText("stdin", stdin, limit)
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readFolder(path, options, limit)
	} else {
		file, refused = readFile(path, limit)
	}
	if refused != nil {
		return nil, nil, refused
	}
	return []File{file}, nil, nil
}

func readFile(path string, limit int64) (File, *refusal) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	defer f.Close()
	return readText(path, f, limit)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(name string, r io.Reader, limit int64) (File, *refusal) {
	text, refused := decode(name, r, limit)
	if refused == nil && strings.TrimSpace(text) == "" {
		refused = &refusal{name: name, cause: "empty", wayOut: "give a file that holds text"}
		if text != "" {
			refused.cause = "empty but for whitespace"
		}
	}
	return File{name, lineEnds.Replace(text)}, refused
}
