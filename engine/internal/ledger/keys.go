package ledger

import (
	"context"

	"github.com/divkv/divkv/engine/internal/store"
)

// KV says that a record's text has entered a cache key, and which archive may hold it under what name.
type KV = store.KV

// Keys is the list of the KV that was made of a workspace's records, by which revoking finds it.
type Keys struct {
	store    *store.Store
	readOnly bool
}

// Keys returns the workspace's.
func (l *Ledger) Keys() Keys { return Keys{l.store, l.at.ReadOnly} }

// Register comes before KV is made, so that no crash can leave any that is not listed.
// A workspace that is only read lists none.
func (k Keys) Register(ctx context.Context, kv []KV) error {
	if k.readOnly || len(kv) == 0 {
		return nil
	}
	return k.store.Register(ctx, kv)
}

// Purges returns the names of removed KV that archives have yet to delete, by location.
func (k Keys) Purges(ctx context.Context) (map[string][]string, error) { return k.store.Purges(ctx) }

// Purged notes that an archive has deleted the names.
func (k Keys) Purged(ctx context.Context, location string, names []string) error {
	return k.store.Purged(ctx, location, names)
}

// Pending counts the Purges.
func (k Keys) Pending(ctx context.Context) (entries int, err error) {
	purges, err := k.Purges(ctx)
	for _, names := range purges {
		entries += len(names)
	}
	return entries, err
}
