package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// admit stores an entry that has been cut and triaged, in place of its older versions.
func (w *Workspace) admit(ctx context.Context, tx *store.Store, e *entry) (r record.Record, err error) {
	document := e.fillIn()
	older, err := rankVersions(ctx, tx, e)
	if err != nil {
		return r, err
	}
	if err := liftRevocation(ctx, tx, e); err != nil {
		return r, err
	}
	if r, err = tx.Add(ctx, e.Record, e.text, e.spans); err != nil {
		return r, err
	}
	if document {
		if err := noteSimilar(ctx, tx, &r, e.text, older); err != nil {
			return r, err
		}
	}
	err = tx.Log(ctx, admissionEvents(r, e.redacted)...)
	for _, v := range older {
		err = cmp.Or(err, supersede(ctx, tx, v, r.ID))
	}
	return r, err
}

// fillIn gives an entry the time, tier and summary that follow from the rest of it, and reports
// whether it is a document: neither a turn, a command nor a collected stub.
func (e *entry) fillIn() (document bool) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.State != record.Active {
		e.Tier = record.L3
	}
	document = e.Turn == 0 && e.Tier != record.L1 && e.State != record.Collected
	if document && e.Summary == "" {
		e.Summary = prose.Lead(e.text)
	}
	return document
}

// rankVersions returns the versions that an entry supersedes. If one is later than the entry, there
// are none, and the entry is superseded itself.
func rankVersions(ctx context.Context, tx *store.Store, e *entry) ([]record.Record, error) {
	versions, err := versionsOf(ctx, tx, e.Record)
	if err != nil {
		return nil, err
	}
	for _, v := range slices.Backward(versions) {
		if v.Time.UnixMilli() > e.Time.UnixMilli() {
			e.State, e.Successor, e.Tier, e.Pinned = record.Superseded, v.ID, record.L3, false
			return nil, nil
		}
	}
	// An export may not displace what was added here.
	return slices.DeleteFunc(versions, func(v record.Record) bool { return e.Imported && !v.Imported }), nil
}

// liftRevocation lets a revoked text be added again. That is the user's own choice, which they are told of.
func liftRevocation(ctx context.Context, tx *store.Store, e *entry) error {
	if e.Turn != 0 {
		return nil
	}
	again, err := tx.SetRevoked(ctx, store.Marks(e.Record), false)
	if again {
		e.Note = cmp.Or(e.Note, "it had been revoked, and was added again")
	}
	return err
}

// noteSimilar sketches a stored document, and notes one that it nearly repeats. It is no news that a
// text is like its older versions, or like what it was derived from.
func noteSimilar(ctx context.Context, tx *store.Store, r *record.Record, text string, older []record.Record) error {
	similar, err := tx.Sketch(ctx, r.ID, prose.Sketch(text), prose.SimilarBands)
	if err != nil || similar == 0 || r.Lineage != nil || slices.ContainsFunc(older, func(v record.Record) bool { return v.ID == similar }) {
		return err
	}
	r.Similar = similar
	return tx.Update(ctx, *r)
}

func admissionEvents(r record.Record, redacted string) []record.Event {
	events := []record.Event{{Action: record.Admit, Record: r.ID, Turn: r.Turn, Tokens: r.Tokens, Trusted: r.Trusted, Cause: r.Tier.String()}}
	if action, ok := map[record.State]record.Action{record.Quarantined: record.Quarantine, record.Refused: record.Refuse}[r.State]; ok && !r.Imported {
		events = append(events, record.Event{Action: action, Record: r.ID, Cause: r.Note})
	}
	if redacted != "" {
		events = append(events, record.Event{Action: record.Redact, Record: r.ID, Cause: redacted})
	}
	return events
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
