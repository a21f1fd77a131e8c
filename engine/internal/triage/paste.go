package triage

import (
	"errors"
	"regexp"
	"strings"
)

// requestBytes is the length up to which the end of a message may be a request with no question mark.
const requestBytes = 300

var (
	blankLine = regexp.MustCompile(`\n[ \t]*\n`)

	errAmbiguous = errors.New("the message starts with a line that ends in a colon, and ends in what may be a request too, " +
		"so either could be pasted; put the pasted text between lines of ```, or attach it as a file")
)

// SplitPaste tells what a user typed from what they pasted, by position. The typed part is the first
// line if that ends in a colon, else the last paragraph, else the last line.
//
// Whoever wrote the pasted text can give it such a first line, or a request at its end. So a message
// that has both is refused, unless a fence shows which is pasted.
func SplitPaste(message string) (typed, pasted string, err error) {
	message = strings.TrimSpace(message)
	cut := strings.LastIndex(message, "\n") + 1
	if breaks := blankLine.FindAllStringIndex(message, -1); breaks != nil {
		cut = breaks[len(breaks)-1][1]
	}
	first, rest, _ := strings.Cut(message, "\n")
	first, rest, last := strings.TrimSpace(first), strings.TrimSpace(rest), strings.TrimSpace(message[cut:])
	switch {
	case rest == "" || !strings.HasSuffix(first, ":") && !strings.HasSuffix(first, "："):
		return last, strings.TrimSpace(message[:cut]), nil
	case !fenced(rest) && (len(last) <= requestBytes || strings.ContainsAny(last, "?？؟")):
		return "", "", errAmbiguous
	}
	return first, rest, nil
}

// fenced reports whether all of a text is one Markdown code block.
func fenced(text string) bool {
	inside := strings.TrimLeft(text, "`")
	fence := text[:len(text)-len(inside)]
	inside, closed := strings.CutSuffix(inside, "\n"+fence)
	return len(fence) >= 3 && closed && !strings.Contains(inside, fence)
}
