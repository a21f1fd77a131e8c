package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A placeholder is a message's index between two private-use characters. The letters, quote and
// bracket are there to be damaged by a template that changes case or escapes.
const placeholderStart, placeholderEnd = "\ue000Aa\"<", "\ue001"

var placeholderPattern = regexp.MustCompile(placeholderStart + `(\d{1,9})` + placeholderEnd)

// A trim is what a template does to one end of a message. It is told from what is left of a
// padding of a newline and a tab.
type trim struct {
	before, after string // what is left of the padding
	removes       func(rune) bool
}

var trims = [...]trim{
	{"\n\t", "\t\n", func(rune) bool { return false }},
	{"\t", "\t", func(r rune) bool { return r == '\n' }},
	{"", "", isPythonSpace},
}

func isPythonSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// layout is a rendering cut at its placeholders: message[i] lies between markup[i] and markup[i+1].
type layout struct {
	markup  []string
	message []int
}

// layOut renders placeholders with the padding of pad. With exact, an empty message has none.
func (tp *Template) layOut(messages []Message, reply, exact bool, pad trim) (l layout, err error) {
	shown := make([]bool, len(messages))
	text, err := tp.run(messages, reply, func(i int) string {
		if exact && messages[i].Content == "" {
			shown[i] = true
			return ""
		}
		return pad.before + placeholderStart + strconv.Itoa(i) + placeholderEnd + pad.after
	})
	if err != nil {
		return l, err
	}
	from := 0
	for _, at := range placeholderPattern.FindAllStringSubmatchIndex(text, -1) {
		i, err := strconv.Atoi(text[at[2]:at[3]])
		if err != nil || i >= len(messages) {
			return l, errRewrites
		}
		l.markup, l.message = append(l.markup, text[from:at[0]]), append(l.message, i)
		shown[i], from = true, at[1]
	}
	l.markup = append(l.markup, text[from:])
	if slices.ContainsFunc(l.markup, func(s string) bool { return strings.ContainsAny(s, "\ue000\ue001") }) {
		return l, errRewrites
	}
	if i := slices.Index(shown, false); i >= 0 {
		return l, fmt.Errorf("it drops message %d, of the role %s", i, messages[i].Role)
	}
	if len(l.message) > maxRepeats*len(messages) {
		return l, fmt.Errorf("it repeats the messages more than %d times", maxRepeats)
	}
	return l, nil
}

// maxRepeats bounds the text that a template can make of long messages.
const maxRepeats = 4

var errRewrites = errors.New("it rewrites the content of a message")

// splice puts the content into the template's layout. If some content has white space at an end,
// a second rendering, of padded placeholders, shows how each end is trimmed.
func (tp *Template) splice(messages []Message, reply, exact bool) ([]Piece, error) {
	bare, err := tp.layOut(messages, reply, exact, trim{})
	if err != nil {
		return nil, err
	}
	padded := bare
	if slices.ContainsFunc(messages, func(m Message) bool { return strings.TrimFunc(m.Content, isPythonSpace) != m.Content }) {
		if padded, err = tp.layOut(messages, reply, exact, trims[0]); err != nil {
			return nil, err
		}
		if !slices.Equal(padded.message, bare.message) {
			return nil, errRewrites
		}
	}
	var pieces []Piece
	for i, markup := range bare.markup {
		end, start, ok := trimsAround(markup, padded.markup[i], i > 0, i < len(bare.message))
		if !ok {
			return nil, errRewrites
		}
		if i > 0 {
			last := &pieces[len(pieces)-1]
			last.Text = strings.TrimRightFunc(last.Text, end.removes)
		}
		if markup != "" {
			pieces = append(pieces, Piece{Text: markup, Markup: true})
		}
		if i < len(bare.message) {
			m := bare.message[i]
			pieces = append(pieces, Piece{Text: strings.TrimLeftFunc(messages[m].Content, start.removes), Message: m})
		}
	}
	return pieces, nil
}

// trimsAround finds how the end of the message before markup, and the start of the one after, are trimmed.
func trimsAround(markup, padded string, hasBefore, hasAfter bool) (end, start trim, ok bool) {
	for _, end = range trims {
		for _, start = range trims {
			if (hasBefore || end.after == "") && (hasAfter || start.before == "") && padded == end.after+markup+start.before {
				return end, start, true
			}
		}
	}
	return end, start, false
}
