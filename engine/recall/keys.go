package recall

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Keys is the Policy that ranks a span by the most that the query's vectors could score against the
// keys of its best page, as Quest does (Tang et al. 2024). It needs every span encoded.
type Keys struct{}

// Rank sums over heads, each standardised over the pages so that no head outweighs the others.
func (Keys) Rank(ctx context.Context, query string, index Index, limit int) ([]Hit, error) {
	b, err := index.Bounds(ctx, query)
	if err != nil || len(b.Pages) == 0 {
		return nil, err
	}
	// q·k is at most q⁺·max + q⁻·min, so the query's tokens can be summed first.
	up, down := make([]float32, b.Heads*b.HeadDim), make([]float32, b.Heads*b.HeadDim)
	for _, q := range b.Queries {
		for i, v := range q {
			up[i], down[i] = up[i]+max(v, 0), down[i]+min(v, 0)
		}
	}
	scores, bounds := make([]float64, len(b.Pages)), make([]float64, len(b.Pages))
	for head := range b.Heads {
		q, k := head*b.HeadDim, head*b.KVHeads/b.Heads*b.HeadDim
		for p, page := range b.Pages {
			var bound float32
			for i := range b.HeadDim {
				bound += float32(up[q+i]*page.Max[k+i]) + float32(down[q+i]*page.Min[k+i])
			}
			bounds[p] = float64(bound)
		}
		addStandardised(scores, bounds)
	}
	var hits []Hit
	for p, page := range b.Pages {
		if n := len(hits) - 1; n >= 0 && hits[n].Span.ID == page.Span.ID {
			hits[n].Score = max(hits[n].Score, scores[p])
		} else {
			hits = append(hits, Hit{Span: page.Span, Score: scores[p]})
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits[:min(len(hits), limit)], nil
}

func addStandardised(sums, values []float64) {
	var mean, variance float64
	for _, v := range values {
		mean += v / float64(len(values))
	}
	for _, v := range values {
		variance += (v - mean) * (v - mean) / float64(len(values))
	}
	for i, v := range values {
		sums[i] += (v - mean) / math.Sqrt(variance+1e-12)
	}
}
