package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is a text and the name to show for it.
type File struct{ Name, Text string }

// Skipped is something in a folder that was not read, and why.
type Skipped struct{ Name, Reason string }

// Read reads a file, a pipe, standard input if path is "-", or a folder with
// all below it in sorted order. What is named must hold text. What a folder
// holds besides text is skipped and listed, also beside the error of a folder
// with no text at all. More than 256 MiB in all is refused.
//
// CRLF and CR become LF, so that a document gives the same tokens however it was
// saved. Decode is for text that must stay as it is.
func Read(path string, stdin io.Reader) ([]File, []Skipped, error) {
	return read(path, stdin, maxBytes)
}

func read(path string, stdin io.Reader, limit int64) ([]File, []Skipped, error) {
	var file File
	var refused *refusal
	if path == "-" {
		file, refused = readText("stdin", stdin, limit)
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readFolder(path, limit)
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

// folder is the state of one walk.
type folder struct {
	real    string // the root, absolute and with no links in it
	limit   int64
	bytes   int64
	files   []File
	skipped []Skipped
}

func readFolder(root string, limit int64) ([]File, []Skipped, error) {
	f := folder{limit: limit}
	entries, err := os.ReadDir(root)
	if err == nil {
		f.real, err = resolve(root)
	}
	if err != nil {
		return nil, nil, unreadable(root, err)
	}
	if f.walk(root, entries); f.bytes > limit {
		return nil, nil, tooLarge(root, limit)
	}
	if len(f.files) > 0 {
		return f.files, f.skipped, nil
	}
	cause := "the folder is empty"
	if len(f.skipped) > 0 {
		first := f.skipped[0]
		cause = fmt.Sprintf("the folder holds no text (%d skipped, such as %q: %s)", len(f.skipped), first.Name, first.Reason)
	}
	return nil, f.skipped, &refusal{name: root, cause: cause, wayOut: "give one with UTF-8 text files"}
}

func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// The working directory can have links in it too.
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return filepath.Join(dir, path), err
}

// walk stops early once the limit is passed.
func (f *folder) walk(dir string, entries []fs.DirEntry) {
	for _, entry := range entries {
		if f.bytes > f.limit {
			return
		}
		// Join would clean "link/.." into another folder than the one that was listed.
		path := strings.TrimRight(filepath.FromSlash(dir), string(filepath.Separator)) + string(filepath.Separator) + entry.Name()
		path = strings.TrimPrefix(path, "."+string(filepath.Separator))
		if reason := f.visit(path, entry); reason != "" {
			f.skipped = append(f.skipped, Skipped{path, reason})
		}
	}
}

// visit reads one entry, or returns the reason to skip it.
func (f *folder) visit(path string, entry fs.DirEntry) string {
	switch {
	case strings.HasPrefix(entry.Name(), "."):
		return "hidden"
	case entry.Type()&fs.ModeSymlink != 0:
		return f.describeLink(path)
	case entry.IsDir():
		entries, err := os.ReadDir(path)
		if err != nil {
			return unreadable(path, err).cause
		}
		f.walk(path, entries)
		return ""
	case !entry.Type().IsRegular():
		return "not a regular file"
	}
	file, refused := readFile(path, f.limit)
	if refused != nil {
		return refused.cause
	}
	f.bytes += int64(len(file.Text))
	f.files = append(f.files, file)
	return ""
}

// describeLink says why a link is not followed. None is: what lies inside the
// folder is met under its own name, and what lies outside was not asked for.
func (f *folder) describeLink(path string) string {
	target, err := resolve(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "a broken link"
	} else if err != nil {
		return "a link that loops or cannot be followed"
	}
	inside, err := filepath.Rel(f.real, target)
	if err != nil || !filepath.IsLocal(inside) {
		return "a link that leaves the folder"
	}
	return fmt.Sprintf("a link to %q in the same folder", filepath.ToSlash(inside))
}
