// Package textfile reads the files and folders that users name as UTF-8 text,
// and says why when it cannot. It knows nothing of tokens or records.
package textfile

import (
	"bufio"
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

const byteOrderMark = "\ufeff"

// refusal says why a file is not read.
type refusal struct {
	name, cause, wayOut string
	err                 error // the system's, if it was the system that refused
}

func (r *refusal) Unwrap() error { return r.err }

func (r *refusal) Error() string {
	name := r.name
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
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

func decode(name string, r io.Reader, limit int64) (string, *refusal) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
			return "", tooLarge(name, limit)
		}
	}
	// Text has no NUL, so stopping at one spares reading a large binary file.
	text, err := bufio.NewReaderSize(io.LimitReader(r, limit+1), 64<<10).ReadString(0)
	switch {
	case err == nil:
		cause := fmt.Sprintf("binary or UTF-16 (a NUL byte on line %d)", lastLine(text))
		return "", &refusal{name: name, cause: cause, wayOut: "convert it to UTF-8 text"}
	case !errors.Is(err, io.EOF):
		return "", unreadable(name, err)
	case int64(len(text)) > limit:
		return "", tooLarge(name, limit)
	case !utf8.ValidString(text):
		bad := firstInvalid(text)
		cause := fmt.Sprintf("not UTF-8 (byte 0x%02X on line %d)", text[bad], lastLine(text[:bad]))
		return "", &refusal{name: name, cause: cause, wayOut: "save it as UTF-8"}
	}
	return strings.TrimPrefix(text, byteOrderMark), nil
}

func lastLine(text string) int { return 1 + strings.Count(text, "\n") }

func firstInvalid(text string) int {
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return i
		}
	}
	return len(text)
}
