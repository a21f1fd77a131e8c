// Package plain keeps users' text from acting on a terminal. It knows nothing of where text comes from.
package plain

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text writes out control characters, other than newline and tab, as Go escapes them.
func Text(s string) string { return escape(s, "\n\t") }

// Line is Text for what must stay on one line, such as a file's name.
func Line(s string) string { return escape(s, "") }

func escape(s, keep string) string {
	var out strings.Builder
	for _, r := range s {
		if acts(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// JSON escapes the controls that encoding/json leaves raw inside strings. The values stay the same, and
// a text that has none is not copied.
func JSON(encoded []byte) []byte {
	var out []byte
	for {
		at := bytes.IndexFunc(encoded, func(r rune) bool { return r > ' ' && acts(r) })
		if at < 0 && out == nil {
			return encoded
		} else if at < 0 {
			return append(out, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[at:])
		out, encoded = fmt.Appendf(append(out, encoded[:at]...), `\u%04x`, r), encoded[at+size:]
	}
}

// acts reports whether a character is a control, or an override or isolate that would reorder the text after it.
func acts(r rune) bool {
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// Writer passes Text on. Each write holds whole characters.
type Writer struct{ To io.Writer }

func (w Writer) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.To, Text(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
