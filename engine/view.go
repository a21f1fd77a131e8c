package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

// span is a span as it stands in a view.
type span struct {
	record.Span
	tokens []int32
	vetted bool
}

func (w *Workspace) newSpan(s record.Span, vetted bool) span {
	return span{Span: s, tokens: w.format.Span(s.Text), vetted: vetted}
}

func countTokens(spans []span) (n int) {
	for _, s := range spans {
		n += len(s.tokens)
	}
	return n
}

// recall returns the spans of a turn, in at most budget tokens and in the order that they are read.
// What happens to be cached plays no part.
func (w *Workspace) recall(ctx context.Context, query string, budget int) (view []span, warnings []string, err error) {
	budget -= countTokens(w.active)
	limit := maxSpans(w.settings.L2) - len(w.active)
	if w.cold.spans == 0 && budget >= 0 {
		return w.active, nil, nil
	}
	vetted, err := w.vetted(ctx)
	if err != nil {
		return nil, nil, err
	}
	if w.cold.tokens <= budget && w.cold.spans <= limit {
		for s, err := range w.store.Spans(ctx, record.L3) {
			if err != nil {
				return nil, nil, err
			}
			view = append(view, w.newSpan(s, vetted[s.Record]))
		}
		if countTokens(view) <= budget {
			return append(view, w.active...), nil, nil
		}
	}

	hits, sampled, err := recall.Choose(ctx, w.settings.Recall, query, w.store, max(limit, 1))
	if err != nil {
		return nil, nil, err
	}
	view = nil
	for _, hit := range hits[:min(len(hits), limit)] {
		s := w.newSpan(hit.Span, vetted[hit.Span.Record])
		if budget -= len(s.tokens); budget < 0 {
			break
		}
		view = append(view, s)
	}
	switch {
	case len(view) == 0 && (len(w.active) == 0 || budget < 0 && w.cold.spans == 0):
		return nil, nil, fmt.Errorf("the commands and the answer leave no room for data in the model's window of %d tokens; shorten them, or lower -n", w.engine.config.Window)
	case len(view) == 0:
		warnings = append(warnings, "trusted results fill L2, so nothing was recalled from L3; raise --l2")
	case sampled:
		slices.SortFunc(view, func(a, b span) int { return cmp.Compare(a.ID, b.ID) })
		warnings = append(warnings, fmt.Sprintf("no span matches the question, so the answer saw only an even sample: %d of %d spans", len(view), w.cold.spans))
	default:
		slices.Reverse(view) // a small model heeds most what it read last
	}
	return append(view, w.active...), warnings, nil
}

// vetted returns the records that the transport vouched for.
func (w *Workspace) vetted(ctx context.Context) (map[record.ID]bool, error) {
	records, err := w.store.Records(ctx)
	vetted := map[record.ID]bool{}
	for _, r := range records {
		if r.Provenance.Trusted {
			vetted[r.ID] = true
		}
	}
	return vetted, err
}
