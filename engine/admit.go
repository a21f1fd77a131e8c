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
// A text that the workspace has already, with the same provenance, costs nothing and returns its
// record. After an error the workspace is as it was, except that it remembers an ErrRefused.
func (w *Workspace) Add(ctx context.Context, from record.Provenance, text string) (r record.Record, err error) {
	switch c := from.Channel; {
	case c == record.UserMessage || c == record.Reply:
		return r, errors.New("a user's message goes to Ask, Chat or Remember, not to Add")
	case c.IsField() || c == record.Condensed:
		return r, fmt.Errorf("a record of channel %s is made by Pin or Condense, not by Add", c)
	}
	err = w.change(true, func() error {
		r, err = w.add(ctx, from, text, nil)
		return err
	})
	return r, err
}

// add is Add for any channel but the conversation's. The new record replaces old, if that is given.
func (w *Workspace) add(ctx context.Context, from record.Provenance, text string, old *record.Record) (r record.Record, err error) {
	e, err := w.newEntry(from, text)
	if err != nil {
		return r, err
	}
	if old != nil {
		e.Lineage, e.Pinned, e.Imported = old.Lineage, old.Pinned, old.Imported
	} else if r, err = w.duplicate(ctx, w.store, e); err != nil || r.ID != 0 {
		return r, cmp.Or(err, refusal(r))
	}
	w.cut(e)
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
	if err := w.enforceQuota(ctx, r.ID); err != nil {
		w.warnLater("the quota could not be enforced: %v", err)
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
		} else if kinds != nil {
			e.State, e.Note = record.Quarantined, "it holds: "+strings.Join(kinds, ", ")
		}
	}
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

func (w *Workspace) cut(e *entry) {
	e.spans, e.Tokens = record.Cut(e.text, w.spanSize(), func(s string) int { return len(w.engine.tokenizer.Encode(s)) }), 0
	for _, s := range e.spans {
		e.Tokens += s.Tokens
	}
}

// duplicate returns the record that an entry repeats in all but its name and an unstated time, if any.
func (w *Workspace) duplicate(ctx context.Context, s *store.Store, e *entry) (record.Record, error) {
	records, err := s.WithDigest(ctx, store.Digest(e.text))
	for _, r := range records {
		p := e.Provenance
		sameTimes := (p.Time.IsZero() || p.Time.UnixMilli() == r.Time.UnixMilli()) && p.Expires.UnixMilli() == r.Expires.UnixMilli()
		p.Name, p.Time, p.Expires = r.Name, r.Time, r.Expires
		// A command that was moved out of L1 is no longer the command that is being added.
		retired := r.State == record.Active && r.Tier != record.L1 && r.Note == movedOut
		if p == r.Provenance && sameTimes && r.Tenant == e.Tenant && r.Turn == 0 && !retired && r.State != record.Superseded && r.State != record.Unconfirmed {
			return r, nil
		}
	}
	return record.Record{}, err
}

// admit stores an entry that has been cut and triaged.
func (w *Workspace) admit(ctx context.Context, tx *store.Store, e *entry) (record.Record, error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.State != record.Active {
		e.Tier = record.L3
	}
	document := e.Turn == 0 && e.Tier != record.L1
	if document {
		e.Summary = prose.Lead(e.text)
	}
	var versions []record.Record
	var err error
	if e.Source != "" && e.State == record.Active {
		if versions, err = tx.Versions(ctx, e.Tenant, e.Source); err != nil {
			return record.Record{}, err
		}
		// Data cannot take a command's place, nor what another owns.
		versions = slices.DeleteFunc(versions, func(v record.Record) bool { return v.Channel != e.Channel || v.Owner != e.Owner })
	}
	for _, v := range versions {
		if v.Time.UnixMilli() > e.Time.UnixMilli() {
			e.State, e.Successor, e.Tier, versions = record.Superseded, v.ID, record.L3, nil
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
	// Adding a revoked text again is the user's own choice.
	err = cmp.Or(tx.Log(ctx, events...), tx.SetRevoked(ctx, store.Marks(r), false))
	for _, v := range versions {
		err = cmp.Or(err, supersede(ctx, tx, v, r.ID))
	}
	return r, err
}

// supersede takes a record out of use, with the denser forms and the wording that were made of it.
func supersede(ctx context.Context, tx *store.Store, old record.Record, successor record.ID) error {
	records, err := tx.Descendants(ctx, []record.ID{old.ID}, false)
	for _, r := range records {
		if err == nil && r.State != record.Superseded && (r.ID == old.ID || r.Turn == 0 && slices.Contains(r.Lineage, old.ID)) {
			r.State, r.Successor, r.Tier, r.Pinned = record.Superseded, successor, record.L3, false
			err = cmp.Or(tx.Update(ctx, r), tx.Log(ctx, record.Event{Action: record.Supersede, Record: r.ID}))
		}
	}
	return err
}

// checkBudgets refuses a change after which the standing commands or L2's own records would not fit.
func (w *Workspace) checkBudgets(ctx context.Context, tx *store.Store, subject string) error {
	commands, _, err := w.standing(ctx, tx)
	if err != nil {
		return err
	}
	if len(commands) > 1 {
		subject = "with " + subject + ", L1's content"
	}
	if _, err := w.layOut(commands, admitMessage("?"), false, subject+" needs"); err != nil {
		return err
	}
	stored, err := tx.Documents(w.asker()).In(ctx, record.L2)
	if need := countTokens(w.newSpans(stored)); need > w.dataTokens || len(stored) > maxSpans(w.settings.L2) {
		return fmt.Errorf("L2 has room for %d tokens in %d spans, and trusted results and pins need %d in %d; raise --l2",
			w.dataTokens, maxSpans(w.settings.L2), need, len(stored))
	}
	return err
}
