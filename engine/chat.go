package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// Chat is Ask as the next turn of the conversation. It sees the latest turns, and older ones that
// match. When it returns, the message and the answer are records; upkeep then runs behind it.
func (w *Workspace) Chat(ctx context.Context, message string, g Generation) (a *Answer, err error) {
	t := &turn{Workspace: w, chat: true}
	w.mu.Lock()
	defer func() { t.afterwards(ctx, w.mu.Unlock, err == nil) }()
	if err := w.mayChange(true); err != nil {
		return nil, err
	}
	if a, err = t.ask(ctx, message, &g); err == nil {
		err = w.store.Atomically(ctx, func(tx *store.Store) error { return t.commit(ctx, tx, a) })
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Remember adds a turn that took place elsewhere to the conversation. The reply may be empty.
func (w *Workspace) Remember(ctx context.Context, message, reply string) error {
	return w.change(true, func() (err error) {
		t := &turn{Workspace: w}
		if t.typed, t.pasted, err = w.split(ctx, message); err != nil {
			return err
		}
		if t.last, err = w.store.LastTurn(ctx); err != nil {
			return err
		}
		return w.store.Atomically(ctx, func(tx *store.Store) error {
			return t.commit(ctx, tx, &Answer{Completion: Completion{Text: reply}})
		})
	})
}

// commit makes records of a turn. The reply's lineage is all that it could see.
func (t *turn) commit(ctx context.Context, tx *store.Store, a *Answer) error {
	number, lineage := t.last+1, slices.Clone(t.lineage)
	if t.pasted != nil {
		r, err := t.duplicate(ctx, tx, t.pasted)
		if err == nil && r.ID == 0 {
			r, err = t.admit(ctx, tx, t.pasted)
		}
		if err != nil {
			return err
		}
		lineage = append(lineage, r.ID)
	}
	t.typed.Turn, t.typed.Tier = number, record.L2
	asked, err := t.admit(ctx, tx, t.typed)
	if err != nil || strings.TrimSpace(a.Text) == "" {
		return err
	}
	reply, err := t.newEntry(t.spoken(record.Reply), a.Text+t.evidence)
	if err != nil {
		return err
	}
	reply.Turn, reply.Tier, reply.Lineage, reply.Note = number, record.L2, append(lineage, asked.ID), cmp.Or(reply.Note, a.Verification)
	if asked.State == record.Quarantined && reply.State == record.Active {
		reply.State, reply.Note = record.Quarantined, "its message is quarantined"
	}
	for _, id := range lineage {
		parent, err := tx.Get(ctx, id)
		if err != nil {
			return err
		}
		inherit(&reply.Provenance, parent.Provenance)
	}
	var events []record.Event
	var loans []store.Loan
	for i, s := range a.Sources {
		from := tx
		if s.Mount == pastedName || i > 0 && a.Sources[i-1].Record == s.Record && a.Sources[i-1].Mount == s.Mount {
			continue
		} else if s.Mount != "" {
			from = t.index.stores[s.ID>>mountBits]
		}
		parent, err := from.Get(ctx, s.Record)
		if err != nil {
			return err
		}
		if inherit(&reply.Provenance, parent.Provenance); s.Mount != "" {
			loans = append(loans, store.Loan{UID: parent.UID})
			continue
		}
		if reply.Lineage = append(reply.Lineage, s.Record); s.Turn == 0 {
			events = append(events, record.Event{Action: record.Read, Record: s.Record, Turn: number})
		}
	}
	t.cut(ctx, reply)
	r, err := t.admit(ctx, tx, reply)
	if err != nil {
		return err
	}
	for i := range loans {
		loans[i].Child = r.ID
	}
	if t.rotated {
		events = append(events, record.Event{Action: record.Rotate, Turn: number})
	}
	a.Record = r.ID
	return cmp.Or(tx.Borrow(ctx, loans), tx.Attend(ctx, r.ID, weigh(a.Sources)), tx.Log(ctx, events...))
}

// inherit makes what is derived no easier to see, no longer-lived and no surer than its parent.
func inherit(child *record.Provenance, parent record.Provenance) {
	child.Sensitivity, child.Confidence = max(child.Sensitivity, parent.Sensitivity), min(child.Confidence, parent.Confidence)
	if !parent.Expires.IsZero() && (child.Expires.IsZero() || parent.Expires.Before(child.Expires)) {
		child.Expires = parent.Expires
	}
}

// weigh returns the attention to the workspace's own documents, as upkeep.Candidate has it.
func weigh(sources []Source) (attention []store.Attention) {
	documents := slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return s.Turn > 0 })
	var total float64
	for _, s := range documents {
		total += s.Attention
	}
	for _, s := range documents {
		if s.Mount == "" && total > 0 {
			attention = append(attention, store.Attention{Span: s.ID, Weight: s.Attention / total * float64(len(documents))})
		}
	}
	return attention
}
