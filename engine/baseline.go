package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// everything returns each record of data as one span, for flat mode.
func (w *Workspace) everything(ctx context.Context) (view []span, err error) {
	if need, window := w.cold.tokens+countTokens(w.active), w.engine.config.Window; need > window {
		return nil, fmt.Errorf("flat mode needs %d tokens for the documents, and the model's window holds %d; use --mode tiered", need, window)
	}
	records, err := w.store.Records(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if r.Tier == record.L1 {
			continue
		}
		whole, err := w.store.Text(ctx, r.ID)
		if err != nil {
			return nil, err
		}
		s := record.Span{Record: r.ID, Name: r.Provenance.Name, Text: strings.TrimSpace(whole), Tokens: r.Tokens}
		s.Start = strings.Index(whole, s.Text)
		s.End, s.FirstLine = s.Start+len(s.Text), 1+strings.Count(whole[:s.Start], "\n")
		s.LastLine = s.FirstLine + strings.Count(s.Text, "\n")
		view = append(view, span{Span: s})
	}
	return view, nil
}

// baseline answers from an ordinary prompt that holds the view.
func (t *turn) baseline(ctx context.Context, g *Generation) (*stream, error) {
	var documents []string
	for _, s := range t.view {
		documents = append(documents, s.Text)
	}
	tokens, err := t.format.Baseline(t.commands, t.message, documents)
	if err != nil {
		return nil, err
	}
	e := t.engine
	limit, err := e.flatLength(g, len(tokens))
	if err != nil {
		return nil, fmt.Errorf("%s mode: %w", t.settings.Mode, err)
	}
	t.answer.Usage.L1 = len(tokens)
	s := e.newStream(ctx, g, limit, t.started)
	s.last = func() error {
		return e.inspect(&t.answer, kvcache.Part{Segment: s.row.Sequence.Own, Len: s.row.Sequence.Len})
	}
	return s, e.generate(s, g, func() error {
		_, err := e.prefillFlat(s, tokens, false)
		return err
	})
}
