package recall

import (
	"context"
	"math/bits"
	"regexp"
	"strings"
)

// Choose returns the policy's ranking, with a neighbour of its best span if the answer may cross
// their edge. If nothing matches, or the query is only a request such as "summarise this book", it returns an even sample with scores of
// zero, and sampled is true. The sample is ordered so that however few of its spans fit the budget, those are
// spread over the whole text.
func Choose(ctx context.Context, policy Policy, query string, index Index, limit int) (hits []Hit, sampled bool, err error) {
	if !asksForTheWhole(query) {
		hits, err = policy.Rank(ctx, query, index, limit)
	}
	if err == nil && len(hits) > 0 {
		hits, err = withNeighbour(ctx, query, index, hits)
	}
	if err != nil || len(hits) > 0 {
		return hits[:min(len(hits), limit)], false, err
	}
	spans, err := index.Sample(ctx, limit)
	if err != nil || len(spans) == 0 {
		return nil, false, err
	}
	// Counting with the bits reversed visits 0, 1/2, 1/4, 3/4, 1/8 and so on.
	width := bits.Len(uint(len(spans) - 1))
	taken := make([]bool, len(spans))
	for i := range uint(1) << width {
		at := int(bits.Reverse(i)>>(bits.UintSize-width)) * len(spans) >> width
		if !taken[at] {
			taken[at] = true
			hits = append(hits, Hit{Span: spans[at]})
		}
	}
	return hits, true, nil
}

const (
	wholeWords = `summar(?:y|ies|i[sz]e)|sum|gist|overview|recap|outline|tl;?dr|about|main`
	otherWords = `what|s|is|are|was|it|this|that|these|the|a|an|of|in|up|for|all|me|you|can|could|please|` +
		`give|write|tell|short|brief|briefly|whole|one|few|sentences?`
	sourceWords = `(?:book|novel|text|document|file|paper|article|report|page|point|idea|theme)s?|story|plot|contents?`
)

var (
	anyWholeWord = regexp.MustCompile(`\b(?:` + wholeWords + `)\b`)
	noOtherWord  = regexp.MustCompile(`^(?:[\pP\s]*(?:` + wholeWords + `|` + otherWords + `|` + sourceWords + `)\b)*[\pP\s]*$`)
)

// asksForTheWhole reports whether an English query asks for a summary and names no subject. Its words
// would match spans that happen to speak of a book or a point.
func asksForTheWhole(query string) bool {
	const longest = 200
	if len(query) > longest {
		return false
	}
	query = strings.ToLower(query)
	return anyWholeWord.MatchString(query) && noOtherWord.MatchString(query)
}
