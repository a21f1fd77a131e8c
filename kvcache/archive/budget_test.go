package archive

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/blob"
)

// A ledger is a store that holds only sizes, and counts the entries that it lists.
type ledger struct {
	blob.Store
	blobs  map[string]blob.Info
	clock  int64
	listed int
}

func (l *ledger) List(context.Context) ([]blob.Info, error) {
	l.listed += len(l.blobs)
	return slices.Collect(maps.Values(l.blobs)), nil
}

func (l *ledger) Evict(_ context.Context, names ...string) error {
	for _, name := range names {
		delete(l.blobs, name)
	}
	return nil
}

// put adds an entry of one byte.
func (l *ledger) put(t *testing.T, b *budget) {
	l.clock++
	name := id{byte(l.clock), byte(l.clock >> 8)}.name()
	require.NoError(t, b.spend(t.Context(), name, 1, func() error {
		l.blobs[name] = blob.Info{Name: name, Size: 1, Time: time.Unix(l.clock, 0)}
		return nil
	}))
}

func TestListingCostPerPutDoesNotGrow(t *testing.T) {
	for _, entries := range []int{32, 2048} {
		l := &ledger{blobs: map[string]blob.Info{}}
		b := newBudget(l, int64(entries))
		for range 2 * entries {
			l.put(t, b)
		}
		assert.Len(t, l.blobs, entries)
		assert.LessOrEqual(t, l.listed/(2*entries), listings)
	}
}

func TestEachFurtherWriterAddsASixteenthAtMost(t *testing.T) {
	const limit = 160
	l := &ledger{blobs: map[string]blob.Info{}}
	writers := []*budget{newBudget(l, limit), newBudget(l, limit), newBudget(l, limit)}
	for i := range 10 * limit {
		l.put(t, writers[i*i/7%3])
		require.LessOrEqual(t, len(l.blobs), limit+2*limit/listings)
	}
}
