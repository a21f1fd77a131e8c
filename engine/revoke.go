package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// Revocation is what revoking takes away.
type Revocation struct {
	// Records are those that were named, their copies and earlier versions, and all that was derived from any.
	Records []record.Record `json:"records"`
	// Pending counts entries of KV that an archive could not be reached to delete.
	Pending int `json:"pending"`
}

// WouldRevoke returns what Revoke would take away, and changes nothing.
func (w *Workspace) WouldRevoke(ctx context.Context, ids ...record.ID) (Revocation, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.revocation(ctx, ids)
}

func (w *Workspace) revocation(ctx context.Context, ids []record.ID) (r Revocation, err error) {
	for _, id := range ids {
		if _, err := w.store.Get(ctx, id); err != nil {
			return r, err
		}
	}
	r.Records, err = w.store.Descendants(ctx, ids, true)
	return r, err
}

// Revoke removes records for good: their text, index entries and KV, and every summary and reply
// that was derived from them. The user's own messages stay. No import brings any of it back.
func (w *Workspace) Revoke(ctx context.Context, ids ...record.ID) (r Revocation, err error) {
	err = w.change(false, func() error {
		r, err = w.revoke(ctx, ids)
		if err == nil && w.engine != nil {
			err = w.upkeep(ctx) // what the removed replies attended to no longer counts
		}
		return err
	})
	return r, err
}

func (w *Workspace) revoke(ctx context.Context, ids []record.ID) (r Revocation, err error) {
	if r, err = w.revocation(ctx, ids); err != nil {
		return r, err
	}
	var marks []string
	for _, gone := range r.Records {
		marks = append(marks, store.Marks(gone)...)
	}
	// Another workspace with the same text may have left its KV in the pools or a shared archive.
	err = w.atomically(ctx, func(inside *Workspace) error {
		for _, gone := range r.Records {
			if w.engine == nil || gone.Turn != 0 {
				continue
			}
			spans, err := inside.store.SpansOf(ctx, gone.ID)
			if err = cmp.Or(err, inside.register(ctx, w.plan(w.newSpans(spans), nil))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	r.Pending, err = w.remove(ctx, r.Records, record.Revoke, marks)
	return r, err
}

// remove deletes records, and then their KV from the pools and the archives.
func (w *Workspace) remove(ctx context.Context, records []record.Record, action record.Action, marks []string) (pending int, err error) {
	var keys []string
	var events []record.Event
	for _, r := range records {
		events = append(events, record.Event{Action: action, Record: r.ID, Turn: r.Turn, Tokens: r.Tokens, Trusted: r.Trusted})
	}
	err = w.store.Atomically(ctx, func(tx *store.Store) (err error) {
		if keys, err = tx.Remove(ctx, records, action == record.Collect); err == nil {
			_, err = tx.SetRevoked(ctx, marks, true)
		}
		return cmp.Or(err, tx.Log(ctx, events...))
	})
	if err != nil {
		return 0, err
	}
	// The text is gone, so its KV goes too even if the caller has given up.
	ctx = context.WithoutCancel(ctx)
	if e := w.engine; e != nil {
		err = e.briefly(func() error {
			for _, text := range keys {
				var key kvcache.Key
				if _, err := hex.Decode(key[:], []byte(text[:min(len(text), 2*len(key))])); err == nil {
					e.cache.Forget(key)
					delete(e.arrears, key)
				}
			}
			return e.cache.Scrub()
		})
	}
	pending, failure := w.purge(ctx)
	return pending, cmp.Or(err, failure)
}

// followMounts revokes the replies that were derived from what a mounted workspace has revoked.
func (w *Workspace) followMounts(ctx context.Context) error {
	var ids []record.ID
	for _, m := range w.mounts {
		marks, err := m.store.Revoked(ctx)
		if err != nil {
			return err
		}
		loans, err := w.store.Loans(ctx)
		if err != nil {
			return err
		}
		for _, loan := range loans {
			if _, revoked := slices.BinarySearch(marks, loan.UID); revoked {
				ids = append(ids, loan.Child)
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := w.revoke(ctx, ids)
	return err
}
