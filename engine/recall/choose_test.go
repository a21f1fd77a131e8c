package recall_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

// index has spans with IDs from 0, and answers every search alike.
type index struct {
	recall.Index
	spans int
	hits  []recall.Hit
	err   error
}

func (x index) Search(context.Context, string, int) ([]recall.Hit, error) { return x.hits, x.err }

func (x index) Sample(_ context.Context, n int) ([]record.Span, error) {
	spans := make([]record.Span, min(n, x.spans))
	for i := range spans {
		spans[i].ID = int64(i)
	}
	return spans, nil
}

func TestChooseSamplesOnlyWhenNothingMatches(t *testing.T) {
	match, failure := []recall.Hit{{Score: 2}}, errors.New("failure")
	for _, c := range []struct {
		name    string
		index   index
		hits    int
		sampled bool
	}{
		{"a match", index{spans: 9, hits: match}, 1, false},
		{"no match", index{spans: 9}, 4, true},
		{"no spans", index{}, 0, false},
		{"a failure", index{spans: 9, err: failure}, 0, false},
	} {
		hits, sampled, err := recall.Choose(t.Context(), recall.BM25{}, "query", c.index, 4)
		assert.Equal(t, c.index.err, err, c.name)
		assert.Len(t, hits, c.hits, c.name)
		assert.Equal(t, c.sampled, sampled, c.name)
	}
}

func TestEveryStartOfASampleIsSpread(t *testing.T) {
	for n := 1; n <= 70; n++ {
		hits, _, err := recall.Choose(t.Context(), recall.BM25{}, "query", index{spans: n}, n)
		require.NoError(t, err)
		require.Len(t, hits, n)
		require.Zero(t, hits[0].Span.ID)

		seen := []int{n}
		for i, hit := range hits {
			require.NotContains(t, seen, int(hit.Span.ID))
			seen = append(seen, int(hit.Span.ID))
			slices.Sort(seen)
			widest := 0
			for j := range seen[1:] {
				widest = max(widest, seen[j+1]-seen[j])
			}
			require.LessOrEqual(t, widest, 2*n/(i+1)+1, "the first %d of %d", i+1, n)
		}
	}
}
