package triage

import (
	"regexp"
	"strings"
)

var blankLine = regexp.MustCompile(`\n[ \t]*\n`)

// SplitPaste tells what a user typed from what they pasted, by position alone. The typed part is
// the first line if that ends in a colon, else the last paragraph, else the last line.
func SplitPaste(message string) (typed, pasted string) {
	message = strings.TrimSpace(message)
	first, rest, _ := strings.Cut(message, "\n")
	if strings.HasSuffix(strings.TrimSpace(first), ":") {
		return strings.TrimSpace(first), strings.TrimSpace(rest)
	}
	cut := strings.LastIndex(message, "\n") + 1
	if breaks := blankLine.FindAllStringIndex(message, -1); breaks != nil {
		cut = breaks[len(breaks)-1][1]
	}
	return strings.TrimSpace(message[cut:]), strings.TrimSpace(message[:cut])
}
