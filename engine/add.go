package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// Add admits a text, which triage places by its provenance alone: a system prompt or skill in L1, a
// small trusted tool result in L2, and all else in L3. It is indexed, and not yet encoded. Line ends
// become "\n".
//
// A new version of a Source keeps the pin and the labels that it does not give anew.
// A text that the workspace has already, with the same provenance, costs nothing and returns its
// record. After an error the workspace is as it was, except that it remembers an ErrRefused.
func (w *Workspace) Add(ctx context.Context, from record.Provenance, text string) (record.Record, error) {
	records, err := w.AddAll(ctx, Text{from, text})
	return append(records, record.Record{})[0], err
}

// Text is a text and where it comes from.
type Text struct {
	From record.Provenance
	Text string
}

// AddAll is Add for many texts, in one write. It stops at an ErrRefused, and keeps what came before.
func (w *Workspace) AddAll(ctx context.Context, texts ...Text) (records []record.Record, err error) {
	for _, t := range texts {
		switch c := t.From.Channel; {
		case c == record.UserMessage || c == record.Reply:
			return nil, errors.New("a user's message goes to Ask, Chat or Remember, not to Add")
		case c.IsField() || c == record.Condensed:
			return nil, fmt.Errorf("a record of channel %s is made by Pin or Condense, not by Add", c)
		}
	}
	var refused error
	err = w.change(true, func() error {
		err := w.atomically(ctx, func(inside *Workspace) error {
			for i := 0; i < len(texts) && refused == nil; i++ {
				r, err := inside.add(ctx, texts[i].From, texts[i].Text, nil)
				if records, refused = append(records, r), err; err != nil && !errors.Is(err, ErrRefused) {
					return err
				}
			}
			return nil
		})
		if err == nil && len(records) > 0 {
			w.makeRoom(ctx, records[len(records)-1].ID)
			for i, r := range records {
				if now, err := w.store.Get(ctx, r.ID); err == nil {
					records[i] = now
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, refused
}

// makeRoom enforces the quota for a record that was just stored, and so can only warn.
func (w *Workspace) makeRoom(ctx context.Context, latest record.ID) {
	if err := w.enforceQuota(ctx, latest); err != nil {
		w.warnLater("the quota could not be enforced: %v", err)
	}
}

// add is Add for any channel but the conversation's. The new record replaces old, if that is given.
func (w *Workspace) add(ctx context.Context, from record.Provenance, text string, old *record.Record) (r record.Record, err error) {
	e, err := w.newEntry(from, text)
	if err != nil {
		return r, err
	}
	if old != nil {
		e.Lineage, e.Pinned, e.Imported = old.Lineage, old.Pinned, old.Imported
	} else if err := w.keepLabels(ctx, e, from); err != nil {
		return r, err
	} else if r, err = w.duplicate(ctx, w.store, e); err != nil || r.ID != 0 {
		return r, cmp.Or(err, refusal(r))
	}
	w.cut(ctx, e)
	e.Tier = triage.Platform(from, e.text, e.Tokens).Tier
	var wording *entry
	if w.settings.Triage == TriageStrict && !from.Channel.IsField() {
		if wording, err = w.gate(ctx, e); err != nil {
			return r, err
		}
	}
	if e.Pinned && e.Tier == record.L3 {
		e.Tier = record.L2
	}
	if w.settings.Quota > 0 && e.Tier == record.L3 && e.Tokens > w.settings.Quota {
		return r, fmt.Errorf("%s has %d tokens, and the workspace's quota is %d; raise --quota", describe(from), e.Tokens, w.settings.Quota)
	}
	err = w.store.Atomically(ctx, func(tx *store.Store) error {
		if r, err = w.admit(ctx, tx, e); err != nil {
			return err
		}
		if old != nil && r.State == record.Active {
			if err := supersede(ctx, tx, *old, r.ID); err != nil {
				return err
			}
		}
		if wording != nil && r.State == record.Active {
			wording.Lineage = []record.ID{r.ID}
			if _, err := w.admit(ctx, tx, wording); err != nil {
				return err
			}
		}
		if e.Tier == record.L3 && wording == nil {
			return nil
		}
		return w.checkBudgets(ctx, tx, describe(from))
	})
	if err != nil {
		return record.Record{}, err
	}
	return r, refusal(r)
}

// atomically runs body on a copy of the workspace whose store is one transaction.
func (w *Workspace) atomically(ctx context.Context, body func(inside *Workspace) error) error {
	return w.store.Atomically(ctx, func(tx *store.Store) error {
		inside := *w
		inside.store = tx
		return body(&inside)
	})
}
