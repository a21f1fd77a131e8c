package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/record"
)

// Pin puts the author's words in L1 as a typed field.
func (w *Writer) Pin(ctx context.Context, field record.Channel, text string) (Change, error) {
	if !field.IsField() {
		return Change{}, fmt.Errorf("%s is not a typed field; use goal, constraint, decision or pending_action", field)
	}
	from := w.Spoken(field)
	if field == record.Goal {
		from.Source = "goal" // there is one at a time
	}
	return w.add(ctx, []Text{{from, text}}, nil)
}

// PinRecord puts a command that is not in force in L1. Any other document stays data, and is held in L2.
func (w *Writer) PinRecord(ctx context.Context, id record.ID) (Change, error) {
	r, err := w.changeable(ctx, id)
	switch {
	case err != nil:
		return Change{}, err
	case r.Turn > 0:
		return Change{}, fmt.Errorf("record %s is part of the conversation; pin its words as a constraint or a decision", id)
	case r.State == record.Quarantined:
		return Change{}, fmt.Errorf("record %s is quarantined; move it first, to release it", id)
	case isCommand(r):
		if err := w.rejudge(ctx, r); err != nil {
			return Change{}, err
		}
		r.Tier, r.Imported = record.L1, false
	default:
		r.Tier, r.Pinned = record.L2, true
	}
	r.State, r.Note = record.Active, ""
	return w.save(ctx, r, record.Pin)
}

// rejudge returns an ErrRefused if strict triage would not admit a stored command.
func (w *Writer) rejudge(ctx context.Context, r record.Record) (err error) {
	if w.author.Gate == nil || r.Channel.IsField() {
		return nil
	}
	d := &Draft{Record: r}
	if d.Text, err = w.ledger.store.Text(ctx, r.ID); err != nil {
		return err
	}
	w.ledger.model.cut(ctx, d)
	verdict, err := w.author.Gate(ctx, d)
	if err != nil {
		return err
	}
	verdict.apply(ctx, w.ledger.model, d)
	return refusal(d.Record)
}

// Unpin takes a command out of L1, or lets a pinned document rest in L3, and deletes nothing. The command is
// then neither obeyed nor recalled. Replies that were given under it stay.
func (w *Writer) Unpin(ctx context.Context, id record.ID) (Change, error) {
	return w.transact(ctx, false, func(t *transaction) error {
		r, err := t.store.Get(ctx, id)
		if err != nil {
			return err
		}
		// Strict triage may have put a summary in L1 in the command's place.
		children, err := t.store.Children(ctx, record.Active, id)
		if err != nil {
			return err
		}
		pins := slices.DeleteFunc(children, func(child record.Record) bool { return child.Tier != record.L1 })
		if standing := r.State == record.Active && (r.Tier == record.L1 || len(pins) > 0); !standing && !r.Pinned {
			return fmt.Errorf("record %s is not pinned", id)
		}
		for _, r = range append(pins, r) {
			if r.Tier, r.Pinned = record.L3, false; isCommand(r) {
				r.State, r.Note = record.Unconfirmed, "it was unpinned; pin it to put it back"
			}
			if err := update(ctx, t.store, r, record.Event{Action: record.Unpin, Record: r.ID}); err != nil {
				return err
			}
		}
		t.change.Records = []record.Record{r}
		cold, err := t.store.ColdTokens(ctx)
		if t.quota > 0 && cold > t.quota {
			t.warn("L3 is now over its quota of %d tokens, so the next change will collect documents", t.quota)
		}
		return err
	})
}
