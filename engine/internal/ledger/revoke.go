package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// WouldRevoke returns the records that Revoke would take away.
func (l *Ledger) WouldRevoke(ctx context.Context, ids ...record.ID) ([]record.Record, error) {
	return revocation(ctx, l.store, ids)
}

func revocation(ctx context.Context, s *store.Store, ids []record.ID) ([]record.Record, error) {
	for _, id := range ids {
		if _, err := s.Get(ctx, id); err != nil {
			return nil, err
		}
	}
	return s.Descendants(ctx, ids, true)
}

// Revoke removes records for good, with their copies, their earlier versions and all that was derived
// from any of them. It needs no model.
func (w *Writer) Revoke(ctx context.Context, ids ...record.ID) (Change, error) {
	records, err := w.ledger.WouldRevoke(ctx, ids...)
	if err != nil {
		return Change{}, err
	}
	tokens := 0
	for _, r := range records {
		tokens += r.Tokens
	}
	return w.transact(ctx, tokens > longTokens || len(records) > longTexts, func(t *transaction) (err error) {
		t.change.Records, err = t.revoke(ctx, ids)
		return err
	})
}

// Clear is Revoke of every record, except that a stored export is not to follow.
func (w *Writer) Clear(ctx context.Context) (Change, error) {
	return w.transactOnAll(ctx, func(t *transaction) (err error) {
		if t.change.Records, err = t.store.Records(ctx); err != nil {
			return err
		}
		return t.erase(ctx, t.change.Records)
	})
}

func (t *transaction) revoke(ctx context.Context, ids []record.ID) ([]record.Record, error) {
	records, err := revocation(ctx, t.store, ids)
	if err != nil {
		return nil, err
	}
	if err := t.noteUnswept(ctx, records); err != nil {
		return nil, err
	}
	return records, t.erase(ctx, records)
}

// erase removes records, and marks them so that no import brings them back.
func (t *transaction) erase(ctx context.Context, records []record.Record) error {
	var marks []string
	for _, r := range records {
		marks = append(marks, store.Marks(r)...)
		if t.model == nil || r.Turn != 0 {
			continue
		}
		// Another workspace with the same text may have left its KV in the pools or a shared archive.
		spans, err := t.store.SpansOf(ctx, r.ID)
		if _, damaged := errors.AsType[*DamageError](err); err != nil && !damaged {
			return err
		}
		if err := t.store.Register(ctx, t.model.Keys(spans)); err != nil {
			return err
		}
	}
	if _, err := t.store.SetRevoked(ctx, marks, true); err != nil {
		return err
	}
	return t.remove(ctx, records, record.Revoke)
}

// remove deletes the text of records. Those that are collected remain as stubs.
func (t *transaction) remove(ctx context.Context, records []record.Record, action record.Action) error {
	if len(records) == 0 {
		return nil
	}
	keys, err := t.store.Remove(ctx, records, action == record.Collect)
	if err != nil {
		return err
	}
	t.change.Removed, t.change.Keys = true, append(t.change.Keys, keys...)
	events := make([]record.Event, len(records))
	for i, r := range records {
		events[i] = record.Event{Action: action, Record: r.ID, Turn: r.Turn, Tokens: r.Tokens, Trusted: r.Trusted}
		// A message was the last command of its turn, and a command that is no longer in L1 once was.
		t.change.Commands = t.change.Commands || isCommand(r) || r.Channel == record.UserMessage
	}
	return t.store.Log(ctx, events...)
}

// followMounts revokes the replies that were derived from what a mounted workspace has revoked.
func (t *transaction) followMounts(ctx context.Context, mounts []mount) error {
	if len(mounts) == 0 {
		return nil
	}
	borrowed, err := t.store.Borrowed(ctx)
	if err != nil {
		return err
	}
	var ids []record.ID
	for _, m := range mounts {
		marks, err := m.store.Revoked(ctx)
		if err != nil {
			return err
		}
		for reply, uids := range borrowed {
			if slices.ContainsFunc(uids, func(uid string) bool { return among(marks, uid) }) {
				ids = append(ids, reply)
			}
		}
	}
	_, err = t.revoke(ctx, ids)
	return err
}

// among reports whether sorted values have one.
func among[T cmp.Ordered](sorted []T, value T) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}
