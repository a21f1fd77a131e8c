package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/personal"
	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// entry is a record on its way into the store.
type entry struct {
	record.Record
	text     string
	spans    []record.Span
	redacted string // the kinds that were
}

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
		err := w.store.Atomically(ctx, func(tx *store.Store) error {
			inside := *w
			inside.store = tx
			for i := 0; i < len(texts) && refused == nil; i++ {
				r, err := inside.add(ctx, texts[i].From, texts[i].Text, nil)
				if records, refused = append(records, r), err; err != nil && !errors.Is(err, ErrRefused) {
					return err
				}
			}
			return nil
		})
		if err != nil || len(records) == 0 {
			return err
		}
		// The texts are stored, so what follows can only warn.
		if err := w.enforceQuota(ctx, records[len(records)-1].ID); err != nil {
			w.warnLater("the quota could not be enforced: %v", err)
		}
		for i, r := range records {
			if now, err := w.store.Get(ctx, r.ID); err == nil {
				records[i] = now
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return records, refused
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

func describe(from record.Provenance) string {
	switch from.Channel {
	case record.SystemPrompt:
		return "the system prompt"
	case record.UserMessage:
		return "the question"
	}
	return cmp.Or(from.Name, "the text")
}

// newEntry checks a text, and applies the policy for personal data.
func (w *Workspace) newEntry(from record.Provenance, text string) (*entry, error) {
	text, err := clean(describe(from), text)
	if err = cmp.Or(from.Check(), err); err != nil {
		return nil, err
	}
	e := &entry{Record: record.Record{Provenance: from, Tenant: w.settings.Tenant, Tier: record.L3}, text: text}
	e.Confidence = cmp.Or(e.Confidence, 1)
	if p := w.settings.Personal; p == PersonalRedact || p == PersonalQuarantine {
		if redacted, kinds := personal.Redact(text); kinds != nil && p == PersonalRedact {
			e.text, e.redacted = redacted, strings.Join(kinds, ", ")
			e.Note = "redacted: " + e.redacted
		} else if kinds != nil {
			e.State, e.Note = record.Quarantined, "it holds: "+strings.Join(kinds, ", ")
		}
	}
	e.Digest = store.Digest(e.text)
	return e, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func clean(name, text string) (string, error) {
	switch {
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not UTF-8", name)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty", name)
	case strings.Contains(text, "\r"):
		return lineEnds.Replace(text), nil
	}
	return text, nil
}

// cut counts nothing once ctx is done, and the store then refuses the entry.
func (w *Workspace) cut(ctx context.Context, e *entry) {
	e.spans, e.Tokens = cut.Spans(e.text, w.spanSize(), func(s string) int {
		if ctx.Err() != nil {
			return 1
		}
		return len(w.engine.tokenizer.Encode(s))
	}), 0
	for _, s := range e.spans {
		e.Tokens += s.Tokens
	}
}

// admit stores an entry that has been cut and triaged.
func (w *Workspace) admit(ctx context.Context, tx *store.Store, e *entry) (record.Record, error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.State != record.Active {
		e.Tier = record.L3
	}
	document := e.Turn == 0 && e.Tier != record.L1 && e.State != record.Collected
	if document && e.Summary == "" {
		e.Summary = prose.Lead(e.text)
	}
	versions, err := versionsOf(ctx, tx, e.Record)
	if err != nil {
		return record.Record{}, err
	}
	for _, v := range versions {
		if v.Time.UnixMilli() > e.Time.UnixMilli() {
			e.State, e.Successor, e.Tier, e.Pinned, versions = record.Superseded, v.ID, record.L3, false, nil
		}
	}
	// An export may not displace what was added here.
	versions = slices.DeleteFunc(versions, func(v record.Record) bool { return e.Imported && !v.Imported })
	// Adding a revoked text again is the user's own choice, which they are told of.
	if e.Turn == 0 {
		if again, err := tx.SetRevoked(ctx, store.Marks(e.Record), false); err != nil {
			return record.Record{}, err
		} else if again {
			e.Note = cmp.Or(e.Note, "it had been revoked, and was added again")
		}
	}
	r, err := tx.Add(ctx, e.Record, e.text, e.spans)
	if err == nil && document {
		if r.Similar, err = tx.Sketch(ctx, r.ID, prose.Sketch(e.text), prose.SimilarBands); slices.ContainsFunc(versions, func(v record.Record) bool { return v.ID == r.Similar }) || r.Lineage != nil {
			r.Similar = 0
		} else if err == nil && r.Similar != 0 {
			err = tx.Update(ctx, r)
		}
	}
	if err != nil {
		return r, err
	}
	events := []record.Event{{Action: record.Admit, Record: r.ID, Turn: r.Turn, Tokens: r.Tokens, Trusted: r.Trusted, Cause: r.Tier.String()}}
	if action, ok := map[record.State]record.Action{record.Quarantined: record.Quarantine, record.Refused: record.Refuse}[r.State]; ok && !r.Imported {
		events = append(events, record.Event{Action: action, Record: r.ID, Cause: r.Note})
	}
	if e.redacted != "" {
		events = append(events, record.Event{Action: record.Redact, Record: r.ID, Cause: e.redacted})
	}
	err = tx.Log(ctx, events...)
	for _, v := range versions {
		err = cmp.Or(err, supersede(ctx, tx, v, r.ID))
	}
	return r, err
}

// checkBudgets refuses a change after which the standing commands or L2's own records would not fit,
// for an asker who may see them all.
func (w *Workspace) checkBudgets(ctx context.Context, tx *store.Store, subject string) error {
	records, err := tx.InTier(ctx, record.L1)
	if err != nil {
		return err
	}
	commands, _, err := replay(ctx, tx, records)
	if err != nil {
		return err
	}
	needs := subject + " needs"
	if len(commands) > 1 {
		needs = "the commands with " + subject + " need"
	}
	if _, err := w.layOut(commands, admitMessage("?"), false, needs); err != nil {
		return err
	}
	var active []span
	records, err = tx.InTier(ctx, record.L2)
	for _, r := range records {
		if r.Turn == 0 && err == nil {
			var stored []record.Span
			stored, err = tx.SpansOf(ctx, r.ID)
			active = append(active, w.newSpans(stored)...)
		}
	}
	if need := countTokens(active); need > w.dataTokens || len(active) > maxSpans(w.settings.L2) {
		return fmt.Errorf("L2 has room for %d tokens in %d spans, and trusted results and pins need %d in %d; raise --l2",
			w.dataTokens, maxSpans(w.settings.L2), need, len(active))
	}
	return err
}
