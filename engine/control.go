package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// movedOut is the note on a command that the user made data.
const movedOut = "moved out of L1"

// Records returns the workspace's records, oldest first, whatever their state and its Access.
func (w *Workspace) Records(ctx context.Context) ([]record.Record, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.store.Records(ctx)
}

// Read returns a record and its text.
func (w *Workspace) Read(ctx context.Context, id record.ID) (r record.Record, text string, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.read(ctx, id)
}

func (w *Workspace) read(ctx context.Context, id record.ID) (r record.Record, text string, err error) {
	if r, err = w.store.Get(ctx, id); err == nil {
		text, err = w.store.Text(ctx, id)
	}
	return r, text, err
}

// Log returns the audit log, oldest first.
func (w *Workspace) Log(ctx context.Context) ([]record.Event, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.store.Events(ctx)
}

// with runs f on a record that is active or quarantined, with the workspace to itself.
func (w *Workspace) with(ctx context.Context, id record.ID, f func(r *record.Record, text string) error) (r record.Record, err error) {
	err = w.change(true, func() (err error) {
		var text string
		if r, text, err = w.read(ctx, id); err != nil {
			return err
		} else if r.State == record.Superseded || r.State == record.Refused || r.State == record.Collected {
			return fmt.Errorf("record %s is %s, and can only be read or revoked", id, r.State)
		}
		return f(&r, text)
	})
	if err != nil {
		return record.Record{}, err
	}
	return r, nil
}

// Edit supersedes a record with a new version, and returns that. The old text stays until it is revoked,
// or collected to meet the quota.
func (w *Workspace) Edit(ctx context.Context, id record.ID, text string) (record.Record, error) {
	return w.with(ctx, id, func(r *record.Record, _ string) (err error) {
		old, from := *r, r.Provenance
		if from.Time = time.Now(); old.Time.After(from.Time) {
			from.Time = old.Time
		}
		switch {
		case old.State == record.Unconfirmed || old.Note == movedOut:
			return fmt.Errorf("record %s is a command that is not in force; pin it before you edit it", id)
		case old.Turn == 0:
			if *r, err = w.add(ctx, from, text, &old); err == nil {
				w.makeRoom(ctx, r.ID)
			}
			return err
		}
		e, err := w.newEntry(from, text)
		if err != nil {
			return err
		}
		e.Turn, e.Tier, e.Lineage, e.Imported = old.Turn, old.Tier, old.Lineage, old.Imported
		w.cut(ctx, e)
		return w.store.Atomically(ctx, func(tx *store.Store) error {
			loans, err := tx.Loans(ctx)
			if err != nil {
				return err
			}
			if *r, err = w.admit(ctx, tx, e); err != nil {
				return err
			}
			loans = slices.DeleteFunc(loans, func(l store.Loan) bool { return l.Child != id })
			for i := range loans {
				loans[i].Child = r.ID
			}
			return cmp.Or(tx.Borrow(ctx, loans), supersede(ctx, tx, old, r.ID))
		})
	})
}

// Pin puts the user's words in L1 as a typed field, where they stay word for word.
func (w *Workspace) Pin(ctx context.Context, field record.Channel, text string) (r record.Record, err error) {
	if !field.IsField() {
		return r, fmt.Errorf("%s is not a typed field; use goal, constraint, decision or pending_action", field)
	}
	from := w.spoken(field)
	if field == record.Goal {
		from.Source = "goal" // there is one at a time
	}
	err = w.change(true, func() error {
		r, err = w.add(ctx, from, text, nil)
		return err
	})
	return r, err
}

// PinRecord confirms an imported command or pin, which puts it in L1. Any other document stays data,
// and is held in L2.
func (w *Workspace) PinRecord(ctx context.Context, id record.ID) (record.Record, error) {
	return w.with(ctx, id, func(r *record.Record, text string) error {
		switch {
		case r.Turn > 0:
			return fmt.Errorf("record %s is part of the conversation; pin its words as a constraint or a decision", id)
		case r.State == record.Quarantined:
			return fmt.Errorf("record %s is quarantined; move it first, to release it", id)
		case isCommand(*r):
			if w.settings.Triage == TriageStrict && !r.Channel.IsField() {
				e := &entry{Record: *r, text: text}
				e.Tier, e.State = record.L1, record.Active
				w.cut(ctx, e)
				if _, err := w.gate(ctx, e); err != nil || e.State == record.Refused {
					return cmp.Or(err, refusal(e.Record))
				}
			}
			r.Tier, r.Imported = record.L1, false
		default:
			r.Tier, r.Pinned = record.L2, true
		}
		r.State, r.Note = record.Active, ""
		return w.save(ctx, *r, record.Pin)
	})
}

// Move puts a record in L2 or L3 as data. That unpins it, and releases it from quarantine. In L3 it
// counts against the quota, as if it were added.
func (w *Workspace) Move(ctx context.Context, id record.ID, to record.Tier) (record.Record, error) {
	if to != record.L2 && to != record.L3 {
		return record.Record{}, errors.New("a record moves to l2 or l3; only triage admits to l1")
	}
	return w.with(ctx, id, func(r *record.Record, _ string) error {
		if r.Turn > 0 && r.State == record.Active {
			return fmt.Errorf("record %s is part of the conversation, whose turns move by their age", id)
		}
		if quota := w.settings.Quota; quota > 0 && r.Tokens > quota && to == record.L3 && r.Tier != to {
			return fmt.Errorf("record %s has %d tokens, and the workspace's quota is %d; raise --quota", id, r.Tokens, quota)
		}
		if r.Note = ""; isCommand(*r) {
			r.Note = movedOut
		}
		r.Tier, r.State, r.Pinned = to, record.Active, false
		err := w.save(ctx, *r, record.Move)
		if err == nil {
			w.makeRoom(ctx, id)
		}
		return err
	})
}

func (w *Workspace) save(ctx context.Context, r record.Record, action record.Action) error {
	return w.store.Atomically(ctx, func(tx *store.Store) error {
		err := cmp.Or(tx.Update(ctx, r), tx.Log(ctx, record.Event{Action: action, Record: r.ID, Cause: r.Tier.String()}))
		if err == nil && r.Tier == record.L1 {
			var versions []record.Record
			versions, err = versionsOf(ctx, tx, r)
			for _, v := range versions {
				err = cmp.Or(err, supersede(ctx, tx, v, r.ID))
			}
		}
		if err != nil || r.Tier == record.L3 {
			return err
		}
		return w.checkBudgets(ctx, tx, "record "+r.ID.String())
	})
}
