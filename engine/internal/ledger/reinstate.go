package ledger

import (
	"context"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// reinstate undoes the withdrawal of a document, if its file has come back with the same text. A disk that
// was not mounted, or a file that could not be read for a while, so costs no pin and no reply.
func (t *transaction) reinstate(ctx context.Context, id record.ID, file *Draft) error {
	r, err := t.store.Get(ctx, id)
	if err != nil || r.Digest != file.Digest || r.Channel != file.Channel || isCommand(r) || r.Imported {
		return err
	}
	if err := revive(ctx, t.store, r); err != nil || !r.Pinned {
		return err
	}
	return t.checkBudgets(ctx, Describe(r.Provenance))
}

// revive makes a record active, with what was retired for want of it alone.
func revive(ctx context.Context, tx *store.Store, r record.Record) error {
	if r.State = record.Active; r.Pinned || r.Turn > 0 {
		r.Tier = record.L2
	}
	if err := update(ctx, tx, r, record.Event{Action: record.Reinstate, Record: r.ID}); err != nil || r.Turn > 0 {
		return err
	}
	children, err := tx.Children(ctx, record.Superseded, r.ID)
	if err != nil {
		return err
	}
	for _, child := range children {
		whole, err := hasItsSources(ctx, tx, child)
		if err == nil && whole && child.Successor == 0 {
			err = revive(ctx, tx, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasItsSources reports whether each parent that a record depends on is active.
func hasItsSources(ctx context.Context, tx *store.Store, r record.Record) (bool, error) {
	for _, id := range r.Lineage {
		if parent, err := tx.Get(ctx, id); err != nil || parent.State != record.Active && !outlives(r, parent) {
			return false, err
		}
	}
	return true, nil
}
