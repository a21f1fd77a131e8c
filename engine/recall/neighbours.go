package recall

import (
	"context"
	"slices"
	"strings"
	"unicode"
)

// edgeBytes is about a sentence.
const edgeBytes = 160

// withNeighbour puts second the span beside the best, if the query's words lie at the edge between
// the two more than anywhere else in the best: the answer may then be across that edge.
func withNeighbour(ctx context.Context, query string, index Index, hits []Hit) ([]Hit, error) {
	best := hits[0].Span
	text := strings.ToLower(best.Text)
	if len(text) < 2*edgeBytes {
		return hits, nil
	}
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = slices.DeleteFunc(words[max(len(words)-64, 0):], func(word string) bool { return len(word) < 4 })
	count := func(part string) (n int) {
		for _, word := range words {
			if strings.Contains(part, word) {
				n++
			}
		}
		return n
	}
	head, tail := count(text[:edgeBytes]), count(text[len(text)-edgeBytes:])
	if edge := max(head, tail); edge < 2 || edge <= count(text[edgeBytes:len(text)-edgeBytes]) {
		return hits, nil
	}
	beside, err := index.Beside(ctx, best)
	for _, span := range beside {
		// Text that starts a paragraph needs nothing before it, but a paragraph's end may ask what the next answers.
		if before := span.ID < best.ID; before && head > tail && best.FirstLine-span.LastLine < 2 || !before && tail >= head {
			hits = slices.DeleteFunc(hits, func(h Hit) bool { return h.Span.ID == span.ID })
			return slices.Insert(hits, 1, Hit{Span: span, Score: hits[0].Score}), nil
		}
	}
	return hits, err
}
