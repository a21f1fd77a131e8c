package tokenizer

import (
	"strings"
	"unicode"
)

// pipeline is all that tells one family's tokenizer from another's, besides the vocabulary.
type pipeline struct {
	nfc        bool
	split      splitter
	wholeWords bool // ignore_merges: a word that is in the vocabulary is one token

	sentencePiece bool
	space         spaceRule
}

// spaceRule says where SentencePiece puts a space that the text does not have.
type spaceRule uint8

const (
	neverSpace   spaceRule = iota
	firstSpace             // Metaspace's "first": at the start, unless a space is there
	alwaysSpace            // Metaspace's "always": after each added token too
	prependSpace           // the Prepend normalizer, and llama.cpp: in both places, whatever is there
)

// place is what a stretch of text follows.
type place uint8

const (
	atStart place = iota
	afterAdded
	afterText
)

func (p *pipeline) normalize(text string, at place) string {
	if p.nfc {
		text = toNFC(text)
	}
	if p.sentencePiece {
		text = strings.ReplaceAll(text, metaspace, " ")
	}
	if p.space == prependSpace && at != afterText {
		text = " " + text
	}
	return text
}

// encoding is the state of one call. Each of its stages cuts text at one kind of added token,
// and hands the stretches between them to the next.
type encoding struct {
	*Tokenizer
	ids      []int32
	at       place
	trimming bool // the last token swallows the white space that follows
	scratch  merger
}

func (t *Tokenizer) encode(pieces []Piece, at place) []int32 {
	size := 0
	for _, piece := range pieces {
		size += len(piece.Text)
	}
	e := encoding{Tokenizer: t, ids: make([]int32, 0, size/4+1), at: at}
	var pending []string // all since the last control token: words merge across pieces
	for _, piece := range pieces {
		rest := piece.Text
		for piece.Markup {
			before, token, after := t.added.inMarkup.cut(rest)
			if token == nil {
				break
			}
			e.stretch(strings.Join(append(pending, before), ""), token, e.raw)
			pending, rest = pending[:0], after
		}
		pending = append(pending, rest)
	}
	e.stretch(strings.Join(pending, ""), nil, e.raw)
	return e.ids
}

// stretch encodes text with next, and then the token that follows it, if one does.
func (e *encoding) stretch(text string, token *AddedToken, next func(string)) {
	if e.trimming {
		text, e.trimming = strings.TrimLeftFunc(text, unicode.IsSpace), false
	}
	if token != nil && token.LStrip {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	if text != "" {
		next(text)
	}
	if token != nil {
		e.ids, e.at, e.trimming = append(e.ids, token.ID), afterAdded, token.RStrip
	}
}

func (e *encoding) around(tokens *finder, text string, next func(string)) {
	for text != "" {
		before, token, after := tokens.cut(text)
		e.stretch(before, token, next)
		text = after
	}
}

func (e *encoding) raw(text string) { e.around(e.added.inRaw, text, e.normalized) }

func (e *encoding) normalized(text string) {
	e.around(e.added.inNormalized, e.pipeline.normalize(text, e.at), e.plain)
}

func (e *encoding) plain(text string) {
	if rule := e.pipeline.space; text[0] != ' ' && (rule == firstSpace && e.at == atStart || rule == alwaysSpace && e.at != afterText) {
		text = " " + text
	}
	for text != "" {
		n := e.pipeline.split(text)
		if e.words != nil {
			e.ids = e.words.append(e.ids, text[:n], &e.scratch)
		} else {
			e.ids = e.scratch.append(e.ids, text[:n], e.merges)
		}
		text = text[n:]
	}
}
