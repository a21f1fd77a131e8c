package recall

import (
	"cmp"
	"context"
	"slices"
)

// BM25 is the Policy that ranks spans by the words they share with the query.
type BM25 struct {
	// Floor is the share of the best score that a span needs, by default 0.25. Negative keeps all.
	Floor float64
}

// Rank returns the index's own ranking, down to the floor.
func (p BM25) Rank(ctx context.Context, query string, index Index, limit int) ([]Hit, error) {
	hits, err := index.Search(ctx, query, limit)
	if len(hits) == 0 {
		return nil, err
	}
	least := hits[0].Score * cmp.Or(p.Floor, 0.25)
	return slices.DeleteFunc(hits, func(h Hit) bool { return h.Score < least }), err
}
