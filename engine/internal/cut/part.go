package cut

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// edge says how good a place is to cut at; greater is better.
type edge uint8

const (
	atRune edge = iota
	atWord
	atLine
	atSentence
	atParagraph
	atEnd // of the text, or before a gap that no span should hold
)

const (
	maxGapBytes = 1024

	stops     = ".!?…।؟"
	wideStops = "。！？｡။។" // these end a sentence with no space after them
	closers   = `"')]»«”“’_*」』）》`
)

// part is a sentence, or a piece of a long one. It is counted together with the
// whitespace before it, as tokenizers join a space to the word that follows.
type part struct {
	gap, start, end int // text[gap:start] is whitespace
	edge            edge
	tokens          int
}

// scanner divides a text into parts.
type scanner struct {
	text       string
	gap, start int // of the next part
	limit      int // bytes; a part ends with the character that reaches it
}

func newScanner(text string, from, limit int) scanner {
	start := skipSpace(text, from)
	return scanner{text: text, gap: start, start: start, limit: limit}
}

func (s *scanner) more() bool { return s.start < len(s.text) }

func (s *scanner) next() part {
	p := part{gap: s.gap, start: s.start}
	for at := s.start; p.edge < atSentence && (at == p.start || at-p.start < s.limit); {
		// Inside an ASCII word every place is as bad as the next, so only the last counts.
		for last := min(p.start+s.limit, len(s.text)) - 1; at < last && isGraphicASCII(s.text[at]) && isGraphicASCII(s.text[at+1]); {
			at++
		}
		_, size := utf8.DecodeRuneInString(s.text[at:])
		end := at + size
		at = skipSpace(s.text, end)
		if e := classify(s.text[p.start:end], s.text[end:at], s.text[at:]); e >= p.edge {
			p.end, p.edge = end, e
			s.gap, s.start = end, at
		}
	}
	if p.edge == atEnd {
		s.gap = s.start
	}
	return p
}

func isGraphicASCII(b byte) bool { return b > ' ' && b < utf8.RuneSelf }

func skipSpace(text string, at int) int {
	if at < len(text) && text[at] == ' ' {
		at++
	}
	if at < len(text) && isGraphicASCII(text[at]) {
		return at
	}
	return len(text) - len(strings.TrimLeftFunc(text[at:], unicode.IsSpace))
}

// classify rates the place between before and after, where gap is all of the
// whitespace between them.
func classify(before, gap, after string) edge {
	if after == "" || len(gap) > maxGapBytes {
		return atEnd
	}
	if gap == "" {
		if before[len(before)-1] >= utf8.RuneSelf && endsWideSentence(before, after) {
			return atSentence
		}
		return atRune
	}
	if last := before[len(before)-1]; gap == " " && last >= 'a' && last <= 'z' {
		return atWord // the common case, ahead of the costly ones
	}
	switch lines := strings.Count(gap, "\n"); {
	case lines > 1 || strings.ContainsAny(gap, "\f\u2029"):
		return atParagraph
	case endsSentence(before, after) || endsWideSentence(before, after):
		return atSentence
	case lines == 1:
		return atLine
	default:
		return atWord
	}
}

// lastMark returns the last character before any closing quotes and brackets,
// and the text up to it.
func lastMark(text string) (rest string, mark rune) {
	const maxClosers = 3
	for range maxClosers + 1 {
		r, size := utf8.DecodeLastRuneInString(text)
		text, mark = text[:len(text)-size], r
		if !strings.ContainsRune(closers, r) {
			break
		}
	}
	return text, mark
}

func endsWideSentence(before, after string) bool {
	if _, mark := lastMark(before); !strings.ContainsRune(wideStops, mark) {
		return false
	}
	// “ closes a quotation in German, but opens one in Chinese.
	next, _ := utf8.DecodeRuneInString(after)
	return next == '“' || !strings.ContainsRune(closers+wideStops, next)
}

func endsSentence(before, after string) bool {
	rest, mark := lastMark(before)
	if !strings.ContainsRune(stops, mark) {
		return false
	}
	if next, _ := utf8.DecodeRuneInString(after); unicode.IsLower(next) {
		return false
	}
	// A short capitalised word before a full stop is taken for a title or an
	// initial: missing a sentence costs less than cutting "Mrs. Hussey".
	word := rest[len(strings.TrimRightFunc(rest, unicode.IsLetter)):]
	initial, _ := utf8.DecodeRuneInString(word)
	return mark != '.' || len(word) > len("Mrs") || !unicode.IsUpper(initial)
}
