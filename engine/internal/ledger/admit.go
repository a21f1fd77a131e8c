package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// admit stores a draft that has been cut and triaged, in place of its older versions, and gives it its ID.
func admit(ctx context.Context, tx *store.Store, d *Draft) (r record.Record, err error) {
	document := d.fillIn()
	older, err := rankVersions(ctx, tx, d)
	if err != nil {
		return r, err
	}
	if err := liftRevocation(ctx, tx, d); err != nil {
		return r, err
	}
	if err := citeOriginal(ctx, tx, d); err != nil {
		return r, err
	}
	if r, err = tx.Add(ctx, d.Record, d.Text, d.Spans); err != nil {
		return r, err
	}
	if d.ID = r.ID; document {
		if err := noteSimilar(ctx, tx, &r, d.Text, older); err != nil {
			return r, err
		}
	}
	if err := tx.Log(ctx, admissionEvents(r, d.redacted)...); err != nil {
		return r, err
	}
	for _, v := range older {
		if err := supersede(ctx, tx, v.ID, d); err != nil {
			return r, err
		}
	}
	return r, nil
}

// fillIn gives a draft the time, tier and summary that follow from the rest of it, and reports
// whether it is a document: neither a turn, a command nor a collected stub.
func (d *Draft) fillIn() (document bool) {
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	if d.State != record.Active {
		d.Tier = record.L3
	}
	document = d.Turn == 0 && d.Tier != record.L1 && d.State != record.Collected
	if document && d.Summary == "" {
		d.Summary = prose.Lead(d.Text)
	}
	return document
}

// liftRevocation lets a revoked text be added again. That is the user's own choice, which they are told of.
func liftRevocation(ctx context.Context, tx *store.Store, d *Draft) error {
	if d.Turn != 0 {
		return nil
	}
	again, err := tx.SetRevoked(ctx, store.Marks(d.Record), false)
	if again {
		d.Note = cmp.Or(d.Note, "it had been revoked, and was added again")
	}
	return err
}

// noteSimilar sketches a stored document, and notes one that it nearly repeats. It is no news that a
// text is like its older versions, or like what it was derived from.
func noteSimilar(ctx context.Context, tx *store.Store, r *record.Record, text string, older []record.Record) error {
	similar, err := tx.Sketch(ctx, r.ID, prose.Sketch(text), prose.SimilarBands)
	if err != nil || similar == 0 || r.Lineage != nil || slices.Contains(idsOf(older), similar) {
		return err
	}
	r.Similar = similar
	return tx.Update(ctx, *r)
}

func admissionEvents(r record.Record, redacted string) []record.Event {
	events := []record.Event{{Action: record.Admit, Record: r.ID, Turn: r.Turn, Tokens: r.Tokens, Trusted: r.Trusted, Cause: r.Tier.String()}}
	switch {
	case r.Imported:
	case r.State == record.Quarantined:
		events = append(events, record.Event{Action: record.Quarantine, Record: r.ID, Cause: r.Note})
	case r.State == record.Refused:
		events = append(events, record.Event{Action: record.Refuse, Record: r.ID, Cause: r.Note})
	}
	if redacted != "" {
		events = append(events, record.Event{Action: record.Redact, Record: r.ID, Cause: redacted})
	}
	return events
}

func idsOf(records []record.Record) []record.ID {
	ids := make([]record.ID, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}
