package recall

import "context"

// BM25 is the Policy that ranks spans by the words they share with the query.
type BM25 struct{}

// Rank returns the index's own ranking.
func (BM25) Rank(ctx context.Context, query string, index Index, limit int) ([]Hit, error) {
	return index.Search(ctx, query, limit)
}
