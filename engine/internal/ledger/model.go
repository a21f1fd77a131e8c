package ledger

import (
	"context"
	"fmt"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// Model is all that the ledger knows of a model. It follows from the workspace's settings, never from one turn's.
// Its functions are called inside transactions, so they do not call the ledger.
type Model struct {
	// Tokenizer names the way in which Count counts a text's tokens. Several goroutines call Count at once.
	Tokenizer string
	Count     func(text string) int
	// Span is the most tokens in a span's text, and Promotion the most that upkeep holds in L2.
	Span, Promotion int
	// Fits returns an error unless the standing commands fit L1, and the spans L2. subject is what has joined them.
	Fits func(subject string, commands []triage.Command, active []record.Span) error
	// Keys returns those of a document's spans, each encoded alone.
	Keys func(spans []record.Span) []KV
}

// Attach gives the ledger its model, and the workspace what it is to remember. Spans that were made for
// another tokenizer or size are cut again.
func (l *Ledger) Attach(ctx context.Context, m Model, saved Saved) error {
	l.model, l.saved = &m, saved
	if l.at.ReadOnly || l.at.Dir == "" {
		return nil
	}
	return l.store.Atomically(ctx, func(tx *store.Store) error {
		if err := m.recut(ctx, tx); err != nil {
			return err
		}
		return tx.Save(ctx, savedName, saved)
	})
}

func (m *Model) recut(ctx context.Context, tx *store.Store) error {
	var was string
	is := fmt.Sprint(m.Tokenizer, " ", m.Span)
	if err := tx.Load(ctx, "cut", &was); err != nil || was == is {
		return err
	}
	records, err := tx.Records(ctx)
	if err != nil {
		return err
	}
	for _, r := range records {
		d := Draft{Record: r}
		if d.Text, err = tx.Text(ctx, r.ID); err != nil {
			return err
		}
		m.cut(ctx, &d)
		if err := tx.Recut(ctx, d.Record, d.Text, d.Spans); err != nil {
			return err
		}
	}
	return tx.Save(ctx, "cut", is)
}

// cut counts nothing once ctx is done, and the store then refuses the draft.
func (m *Model) cut(ctx context.Context, d *Draft) {
	d.Spans, d.Tokens = cut.Spans(d.Text, m.Span, func(s string) int {
		if ctx.Err() != nil {
			return 1
		}
		return m.Count(s)
	}), 0
	for _, s := range d.Spans {
		d.Tokens += s.Tokens
	}
}
