// Package paste tells the text that a user pasted from the text that they typed: by a terminal's marks,
// or else by a first line that asks. It knows nothing of tiers.
package paste

import (
	"strings"
	"unicode/utf8"
)

// Asks reports whether a text ends in a question mark.
func Asks(text string) bool { return endsIn(strings.TrimRight(text, `"')”’»」`), "?？؟") }

// Introduces reports whether a text ends in a colon.
func Introduces(text string) bool { return endsIn(text, ":：") }

func endsIn(text, marks string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return strings.ContainsRune(marks, last)
}

// FirstLine returns a message's first line and what follows it, without the space around either.
func FirstLine(message string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimSpace(message), "\n")
	return strings.TrimSpace(first), strings.TrimSpace(rest)
}
