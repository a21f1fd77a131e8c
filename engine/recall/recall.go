// Package recall holds the policies that choose L3 spans for a turn: records in,
// rankings out. It knows nothing of the store or the cache.
package recall

import (
	"context"

	"github.com/divkv/divkv/engine/record"
)

// Hit is a recalled span. Scores compare only within one ranking; higher is better.
type Hit struct {
	Span  record.Span
	Score float64
}

// Index is what a policy sees of a workspace's L3.
type Index interface {
	// Search returns at most limit spans that share a term with the query, best
	// first and ties by span ID. The score is BM25's, raised where a span repeats
	// the query's words in order. The query is plain text.
	Search(ctx context.Context, query string, limit int) ([]Hit, error)

	// Sample returns n spans, evenly spread and in reading order, or all of
	// them if there are fewer.
	Sample(ctx context.Context, n int) ([]record.Span, error)
}

// Policy ranks spans for a query. The engine pages them in, best first, until
// the budget is spent.
type Policy interface {
	// Rank returns at most limit hits, best first, and none if nothing matches.
	// The same query on the same index must give the same ranking.
	Rank(ctx context.Context, query string, index Index, limit int) ([]Hit, error)
}
