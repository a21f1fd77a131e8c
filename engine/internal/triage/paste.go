package triage

import (
	"errors"
	"regexp"
	"strings"

	"github.com/divkv/divkv/internal/paste"
)

// requestBytes is the length up to which the end of a message may be a request with no question mark.
const requestBytes = 300

var (
	blankLine = regexp.MustCompile(`\n[ \t]*\n`)

	errAmbiguous = errors.New("the request may be the start of the message or its end, so either could be pasted; " +
		"ask a question in the first line, put the pasted text between lines of ```, or attach it as a file")
)

// SplitPaste finds the request in a message that has no marks, and returns the rest as pasted. The request is
// the first of these that there is, and a message with none is refused:
//
//   - the only line, or a first line that asks;
//   - a first line before a fenced block, or an end after one;
//   - a first line that ends in a colon, unless the end could be a request too;
//   - an end that asks.
//
// The end is the last paragraph, or else the last line.
func SplitPaste(message string) (request, pasted string, err error) {
	message = strings.TrimSpace(message)
	first, rest := paste.FirstLine(message)
	cut := strings.LastIndex(message, "\n") + 1
	if breaks := blankLine.FindAllStringIndex(message, -1); breaks != nil {
		cut = breaks[len(breaks)-1][1]
	}
	start, end := strings.TrimSpace(message[:cut]), strings.TrimSpace(message[cut:])
	switch {
	case rest == "" || paste.Asks(first) || fenced(rest):
		return first, rest, nil
	case fenced(start):
		return end, start, nil
	case paste.Introduces(first):
		if len(end) > requestBytes && !strings.ContainsAny(end, "?？؟") {
			return first, rest, nil
		}
	case paste.Asks(end):
		return end, start, nil
	}
	return "", "", errAmbiguous
}

// fenced reports whether all of a text is one Markdown code block.
func fenced(text string) bool {
	inside := strings.TrimLeft(text, "`")
	fence := text[:len(text)-len(inside)]
	inside, closed := strings.CutSuffix(inside, "\n"+fence)
	return len(fence) >= 3 && closed && !strings.Contains(inside, fence)
}
