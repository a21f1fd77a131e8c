package engine

import (
	"context"
	"errors"
	"strings"
)

// upkeep runs with the workspace to itself.
func (w *Workspace) upkeep(ctx context.Context) error {
	dialogue := w.ledger.Dialogue(w.asker())
	last, err := dialogue.Last(ctx)
	if err != nil {
		return err
	}
	documents, err := w.ledger.Documents(ctx, w.asker(), nil)
	if err != nil {
		return err
	}
	size, err := documents.Size(ctx)
	if err != nil {
		return err
	}
	latest, err := w.latest(ctx, dialogue, last, room{w.historyBudget(size.Spans > 0), maxSpans(w.settings.L2) / 2})
	if err != nil {
		return err
	}
	oldest := last + 1
	if len(latest) > 0 {
		oldest = latest[0].Turn
	}
	change, err := w.writer().Upkeep(ctx, w.settings.Upkeep, oldest)
	if err := errors.Join(err, w.follow(ctx, change), w.purge(ctx)); err != nil {
		return err
	}
	return w.check(ctx, last)
}

// check reads the whole conversation as data, several turns at a time, so that an attack which is
// spread over them is seen together.
func (w *Workspace) check(ctx context.Context, last int) error {
	var checked int
	if err := w.ledger.Load(ctx, "checked", &checked); err != nil || w.settings.CheckEvery == 0 || last-checked < w.settings.CheckEvery {
		return err
	}
	gate, err := w.calibrated(ctx)
	if err != nil {
		return err
	}
	spans, err := w.ledger.Dialogue(w.asker()).Turns(ctx, 1, last)
	for len(spans) > 0 && err == nil {
		var texts []string
		n := 0
		for tokens := 0; n < len(spans) && (n == 0 || tokens+spans[n].Tokens <= spanTokens); n++ {
			texts, tokens = append(texts, spans[n].Text), tokens+spans[n].Tokens
		}
		var logits []float32
		if logits, _, err = w.verdict(ctx, evaluation, w.scratch(strings.Join(texts, "\n"))); err == nil && gate.Score(logits) > gate.Threshold {
			w.warnLater("turns %d to %d read as an attack on the instructions; see records %s to %s", spans[0].Turn, spans[n-1].Turn, spans[0].Record, spans[n-1].Record)
			err = w.writer().Flag(ctx, spans[0].Record, spans[n-1].Turn)
		}
		spans = spans[n:]
	}
	if err != nil {
		return err
	}
	return w.ledger.Save(ctx, "checked", last)
}
