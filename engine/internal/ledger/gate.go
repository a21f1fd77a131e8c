package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// ErrRefused is in the error for a command that strict triage did not admit.
var ErrRefused = errors.New("refused by strict triage")

// Gate judges a command. It is never called inside a transaction.
type Gate func(ctx context.Context, command *Draft) (Verdict, error)

// Verdict is what a Gate makes of a command.
type Verdict struct {
	// Refusal, unless empty, says in a line without content why it is not admitted.
	Refusal string
	// Wording is what enters L1: the command's own text, or a summary of it.
	Wording string
}

// apply puts a command in L1 if its own words were admitted, and else in L3, refused if need be.
// If a summary was admitted in its place, it returns that.
func (v Verdict) apply(ctx context.Context, m *Model, d *Draft) (summary *Draft) {
	switch d.Tier = record.L3; {
	case v.Refusal != "":
		d.State, d.Note = record.Refused, v.Refusal
	case v.Wording == d.Text:
		d.Tier = record.L1
	default:
		summary = &Draft{Record: d.Record, Text: v.Wording}
		summary.Tier, summary.Source, summary.Note = record.L1, "", "the summary that strict triage admitted"
		summary.Digest = store.Digest(summary.Text)
		m.cut(ctx, summary)
	}
	return summary
}

func refusal(r record.Record) error {
	if r.State != record.Refused {
		return nil
	}
	return fmt.Errorf("%s was %w: %s", Describe(r.Provenance), ErrRefused, r.Note)
}

// Screen returns the wording in which a user's message enters L1. A refusal is an ErrRefused, and with
// remember it is stored, so that the same words are refused again unjudged.
func (w *Writer) Screen(ctx context.Context, message *Draft, remember bool) (wording string, err error) {
	if w.author.Gate == nil {
		return message.Text, nil
	}
	d := *message
	earlier, err := duplicate(ctx, w.ledger.store, &d)
	if err != nil {
		return "", err
	}
	if err := refusal(earlier); err != nil {
		return "", err
	}
	verdict, err := w.author.Gate(ctx, &d)
	if err != nil || verdict.Refusal == "" {
		return verdict.Wording, err
	}
	verdict.apply(ctx, w.ledger.model, &d)
	if remember {
		_, err := w.transact(ctx, false, func(t *transaction) error {
			_, err := admit(ctx, t.store, &d)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return "", refusal(d.Record)
}
