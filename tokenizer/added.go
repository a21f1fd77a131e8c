package tokenizer

import (
	"slices"
	"sort"
	"strings"
)

// AddedToken is a token that is found by its text, before words are cut and merged.
type AddedToken struct {
	ID      int32  `json:"id"`
	Text    string `json:"content"`
	Special bool   `json:"special"` // it is a control token
	// LStrip and RStrip make it swallow the white space before and after it.
	LStrip bool `json:"lstrip"`
	RStrip bool `json:"rstrip"`
	// Normalized has it sought after the normalizer has run, and not before.
	Normalized bool `json:"normalized"`
	SingleWord bool `json:"single_word"` // not supported
}

// addedTokens holds the added tokens by the stage of encoding that looks for them.
type addedTokens struct {
	all                           []AddedToken
	control                       []bool // by id
	inMarkup, inRaw, inNormalized *finder
}

// index sorts the tokens into stages. Those that guard picks are kept for markup, as control tokens are.
func (a *addedTokens) index(p pipeline, guard func(name string) bool) {
	var markup, raw, normalized []AddedToken
	for _, token := range a.all {
		switch {
		case token.Text == "":
		case token.Special || guard(token.Text):
			markup = append(markup, token)
		case token.Normalized:
			token.Text = p.normalize(token.Text, atStart)
			normalized = append(normalized, token)
		default:
			raw = append(raw, token)
		}
	}
	a.inMarkup, a.inRaw, a.inNormalized = newFinder(markup), newFinder(raw), newFinder(normalized)
}

// finder finds added tokens in a text.
type finder struct {
	tokens []AddedToken // in the order of their texts
	starts [256]bool    // whether one starts with each byte
}

func newFinder(tokens []AddedToken) *finder {
	slices.SortStableFunc(tokens, func(a, b AddedToken) int { return strings.Compare(a.Text, b.Text) })
	f := &finder{tokens: slices.CompactFunc(tokens, func(a, b AddedToken) bool { return a.Text == b.Text })}
	for _, token := range f.tokens {
		f.starts[token.Text[0]] = true
	}
	return f
}

// cut splits text around its first token; of two that start together, the longer. The token is nil if there is none.
func (f *finder) cut(text string) (before string, token *AddedToken, after string) {
	for i := 0; i < len(text) && len(f.tokens) > 0; i++ {
		if !f.starts[text[i]] {
			continue
		}
		if token := f.longest(text[i:]); token != nil {
			return text[:i], token, text[i+len(token.Text):]
		}
	}
	return text, nil, ""
}

// longest returns the longest token that opens text, or nil.
func (f *finder) longest(text string) (found *AddedToken) {
	// Each candidate starts with text[:i], and is longer.
	for i, candidates := 0, f.tokens; i < len(text) && len(candidates) > 0; i++ {
		first := sort.Search(len(candidates), func(k int) bool { return candidates[k].Text[i] >= text[i] })
		end := sort.Search(len(candidates), func(k int) bool { return candidates[k].Text[i] > text[i] })
		if candidates = candidates[first:end]; len(candidates) > 0 && len(candidates[0].Text) == i+1 {
			found, candidates = &candidates[0], candidates[1:]
		}
	}
	return found
}
