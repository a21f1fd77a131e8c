package engine

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// gatherFlat makes each document one span, and adds as much of the history as the window leaves.
func (t *turn) gatherFlat(ctx context.Context, active []span, free int) error {
	need, window := t.cold.Tokens+countTokens(active), t.engine.config.Window
	if need > window {
		return fmt.Errorf("flat mode needs %d tokens for the documents, and the model's window holds %d; use --mode tiered", need, window)
	}
	spans, err := t.index.Sample(ctx, math.MaxInt)
	if err != nil {
		return err
	}
	var documents []span
	for _, s := range spans {
		if n := len(documents) - 1; n >= 0 && documents[n].Record == s.Record && documents[n].Mount == s.Mount {
			whole := &documents[n]
			whole.End, whole.LastLine, whole.Tokens = s.End, s.LastLine, whole.Tokens+s.Tokens
			continue
		}
		text, err := t.index.Text(ctx, s)
		if err != nil {
			return err
		}
		s.Text = strings.TrimSpace(text)
		documents = append(documents, span{Span: s})
	}
	t.view, err = t.gatherHistory(ctx, &room{free - need - spanMargin*len(spans), 2 * window}, len(documents) > 0, t.settings.History == 0)
	t.view = append(append(t.view, documents...), t.readBack...)
	return err
}

// baseline answers from an ordinary prompt that holds the view.
func (t *turn) baseline(ctx context.Context, g *Generation) (*stream, error) {
	var documents []string
	var history []record.Span
	for _, s := range t.view {
		if s.Turn > 0 {
			history = append(history, s.Span)
		} else {
			documents = append(documents, s.Text)
		}
	}
	tokens, err := t.format.Baseline(t.commands, t.message, documents, said(history)...)
	if err != nil {
		return nil, err
	}
	e := t.engine
	limit, err := e.flatLength(g, len(tokens))
	if err != nil {
		return nil, fmt.Errorf("%s mode: %w", t.settings.Mode, err)
	}
	t.answer.Usage.L1, t.answer.Usage.L2 = len(tokens), 0
	s := e.newStream(ctx, g, limit, t.started)
	s.last = func() error {
		return e.inspect(&t.answer, kvcache.Part{Segment: s.row.Sequence.Own, Len: s.row.Sequence.Len})
	}
	return s, e.generate(s, g, func() error { return e.prefillFlat(s, tokens, nil) })
}
