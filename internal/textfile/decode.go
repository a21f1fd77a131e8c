// Package textfile reads the files and folders that users name as UTF-8 text,
// and says why when it cannot. It knows nothing of tokens or records.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxBytes bounds one file, and all the files of one folder together.
const maxBytes = 256 << 20

const (
	byteOrderMark = "\ufeff"
	saveAsUTF8    = "save it as UTF-8"
)

// refusal says why a file is not read.
type refusal struct {
	name, cause, wayOut string
	err                 error // the system's, if it was the system that refused
}

func (r *refusal) Unwrap() error { return r.err }

func (r *refusal) Error() string {
	name := r.name
	if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		name = strconv.Quote(name)
	}
	return name + ": " + r.cause + "; " + r.wayOut
}

func tooLarge(name string, limit int64) *refusal {
	return &refusal{name, fmt.Sprintf("over the limit of %d MiB", limit>>20), "give a smaller part of it", nil}
}

func unreadable(name string, err error) *refusal {
	if errors.Is(err, fs.ErrNotExist) {
		return &refusal{name, "no such file or folder", "check the path", err}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &refusal{name, "unreadable (" + err.Error() + ")", "check the path and its permissions", err}
}

// Decode reads r as UTF-8. It strips a byte order mark and changes nothing else.
// It refuses binary data, other encodings and more than 256 MiB, calling the
// input name.
func Decode(name string, r io.Reader) (string, error) {
	text, refused := decode(name, r, maxBytes)
	if refused != nil {
		return "", refused
	}
	return text, nil
}

// decode checks each block as it arrives, so a large binary file costs one block.
func decode(name string, r io.Reader, limit int64) (string, *refusal) {
	var text strings.Builder
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
			return "", tooLarge(name, limit)
		}
	}
	block := make([]byte, 32<<10)
	for checked := 0; ; {
		n, err := r.Read(block)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", unreadable(name, err)
		}
		text.Grow(n) // doubles, where Write alone would copy a large file many times
		text.Write(block[:n])
		if int64(text.Len()) > limit {
			return "", tooLarge(name, limit)
		}

		all, ended := text.String(), err != nil
		checked += textPrefix(all[checked:])
		// Fewer bytes than a character takes may be completed by the next block.
		if rest := len(all) - checked; rest >= utf8.UTFMax || ended && rest > 0 {
			return "", notText(name, all, checked)
		}
		if ended {
			return strings.TrimPrefix(all, byteOrderMark), nil
		}
	}
}

// textPrefix returns how many bytes of s are UTF-8 with no NUL.
func textPrefix(s string) int {
	s, _, _ = strings.Cut(s, "\x00")
	if utf8.ValidString(s) {
		return len(s)
	}
	for i, r := range s {
		if r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError)) {
			return i
		}
	}
	return len(s)
}

// notText explains the byte at offset bad.
func notText(name, data string, bad int) *refusal {
	line := func(offset int) int { return 1 + strings.Count(data[:offset], "\n") }
	r := &refusal{name: name, wayOut: saveAsUTF8}
	switch nul := strings.IndexByte(data, 0); {
	case strings.HasPrefix(data, "\xff\xfe\x00\x00") || strings.HasPrefix(data, "\x00\x00\xfe\xff"):
		r.cause = "UTF-32, not UTF-8"
	case strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff"):
		r.cause = "UTF-16, not UTF-8"
	case nul >= 0:
		r.cause = fmt.Sprintf("binary (a NUL byte on line %d)", line(nul))
		r.wayOut = "convert it to UTF-8 text"
	default:
		r.cause = fmt.Sprintf("not UTF-8 (byte 0x%02X on line %d)", data[bad], line(bad))
	}
	return r
}
