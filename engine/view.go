package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

// span is a span as it stands in a view.
type span struct {
	record.Span
	tokens []int32
	// edited is the tokens, from the first up to the second, that take the data path.
	edited  [2]int
	scratch bool // its KV is never kept
	observe runner.Observer
}

// usersOwn reports whether the span is the user's own earlier words, which the data path and the gate leave alone.
func (s *span) usersOwn() bool { return s.Turn > 0 && s.Channel == record.UserMessage && !s.Imported }

func (w *Workspace) newSpan(s record.Span) span {
	tokens := w.format.Span(s.Text)
	return span{Span: s, tokens: tokens, edited: [2]int{0, len(tokens)}, scratch: s.Mount == ledger.Pasted}
}

func (w *Workspace) newSpans(stored []record.Span) []span {
	spans := make([]span, len(stored))
	for i, s := range stored {
		spans[i] = w.newSpan(s)
	}
	return spans
}

func countTokens(spans []span) (n int) {
	for _, s := range spans {
		n += len(s.tokens)
	}
	return n
}

func hasSpan(spans []span, id int64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.ID == id })
}

// room is what is left of a view.
type room struct{ tokens, spans int }

// take uses up room for the spans, if there is enough.
func (r *room) take(spans ...span) bool {
	left := room{r.tokens - countTokens(spans), r.spans - len(spans)}
	if left.tokens < 0 || left.spans < 0 {
		return false
	}
	*r = left
	return true
}

// recall returns the spans of L3 that a turn reads, in their order. What happens to be cached plays no part.
func (t *turn) recall(ctx context.Context, left room, active []span) (view []span, err error) {
	if t.cold.Tokens <= left.tokens && t.cold.Spans <= left.spans {
		all, err := t.index.Sample(ctx, math.MaxInt)
		view = slices.DeleteFunc(t.newSpans(all), func(s span) bool { return hasSpan(active, s.ID) })
		if trial := left; err != nil {
			return nil, err
		} else if trial.take(view...) {
			return t.subject(ctx, view)
		}
	}
	hits, sampled, err := t.rank(ctx, max(left.spans, 1))
	if err != nil {
		return nil, err
	}
	var promoted []record.Span
	if t.chat {
		if promoted, err = t.index.Promoted(ctx); err != nil {
			return nil, err
		}
	}
	// What upkeep holds in L2 takes its room after the best hit, and is read before all hits.
	var held []span
	view = nil
	for i, hit := range hits {
		if s := t.newSpan(hit.Span); !hasSpan(active, s.ID) && !hasSpan(view, s.ID) {
			if at := slices.IndexFunc(held, func(h span) bool { return h.ID == s.ID }); at >= 0 {
				held = slices.Delete(held, at, at+1)
			} else if !left.take(s) {
				break
			}
			view = append(view, s)
		}
		for j := 0; i == 0 && j < len(promoted); j++ {
			if s := t.newSpan(promoted[j]); !hasSpan(view, s.ID) && left.take(s) {
				held = append(held, s)
			}
		}
	}
	switch n := len(view); {
	case sampled && n > 0:
		slices.SortFunc(view, func(a, b span) int { return cmp.Compare(a.ID, b.ID) })
		t.warn("no span matches the question, so the answer saw only an even sample: %d of %d spans", n, t.cold.Spans)
	case n > 1:
		// The best span and its neighbour stay in reading order.
		if view[0].Record == view[1].Record && view[1].ID-view[0].ID == map[bool]int64{false: 1, true: -1}[t.settings.BestFirst] {
			view[0], view[1] = view[1], view[0]
		}
		if !t.settings.BestFirst {
			slices.Reverse(view)
		}
	}
	return append(held, view...), nil
}

// subject keeps, of a view that holds every document, those that a follow-up is about, with the best
// last. Spans have not seen the history, so a "she" would otherwise fall on any of them.
func (t *turn) subject(ctx context.Context, all []span) (view []span, err error) {
	if t.queries[0] == t.message.Text() || prose.PointsAtSeveral(t.message.Text()) {
		return all, nil
	}
	hits, sampled, err := t.rank(ctx, len(all))
	if err != nil || sampled {
		return all, err
	}
	for _, hit := range hits {
		if !hasSpan(view, hit.Span.ID) {
			view = append(slices.DeleteFunc(slices.Clone(all), func(s span) bool { return s.Record != hit.Span.Record || s.Mount != hit.Span.Mount }), view...)
		}
	}
	return view, nil
}

// rank runs the policy for each of the turn's queries, and takes from their rankings in turn.
func (t *turn) rank(ctx context.Context, limit int) (hits []recall.Hit, sampled bool, err error) {
	for _, query := range t.queries[len(t.rankings):] {
		ranking, sampled, err := recall.Choose(ctx, t.settings.Recall, query, t.index, limit)
		if err != nil {
			return nil, false, fmt.Errorf("recall: %w", err)
		}
		t.rankings, t.sampled = append(t.rankings, ranking), sampled
	}
	for place := range limit {
		for _, ranking := range t.rankings {
			if place < len(ranking) {
				hits = append(hits, ranking[place])
			}
		}
	}
	return hits, t.sampled, nil
}
