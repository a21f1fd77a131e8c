package main

import (
	"context"
	"strings"
	"unicode"

	"github.com/divkv/divkv/engine/recall"
)

// Coverage is a recall policy. It walks down BM25's ranking, and takes a span only if it has a word
// of the query that no span above it has.
type Coverage struct{}

// Rank implements recall.Policy.
func (Coverage) Rank(ctx context.Context, query string, index recall.Index, limit int) (taken []recall.Hit, err error) {
	hits, err := index.Search(ctx, query, limit)
	uncovered := words(query)
	for _, hit := range hits {
		before := len(uncovered)
		for word := range words(hit.Span.Text) {
			delete(uncovered, word)
		}
		if len(taken) == 0 || len(uncovered) < before {
			taken = append(taken, hit)
		}
	}
	return taken, err
}

// words leaves out the short ones, which are mostly grammar.
func words(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > 3 {
			set[word] = true
		}
	}
	return set
}
