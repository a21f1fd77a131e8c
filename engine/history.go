package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

const (
	// recalledTurns is the most old turns that come back into one view.
	recalledTurns = 3
	// markerTokens is at least what a turn change adds to a span.
	markerTokens = 2
)

func said(spans []record.Span) []prompt.Said {
	history := make([]prompt.Said, len(spans))
	for i, s := range spans {
		history[i] = prompt.Said{Text: s.Text, Turn: s.Turn, Reply: s.Channel == record.Reply}
	}
	return history
}

// dialogue gives spans of the conversation, which are in order, their turn markers.
func (w *Workspace) dialogue(stored []record.Span) []span {
	spans, history := make([]span, len(stored)), said(stored)
	for i := range spans {
		s := &spans[i]
		s.Span = stored[i]
		if s.tokens, s.edited[0], s.edited[1] = w.format.Said(history, i); s.usersOwn() {
			s.edited = [2]int{}
		}
	}
	return spans
}

func (w *Workspace) historyBudget(documents bool) int {
	switch {
	case w.settings.Mode == Flat:
		return cmp.Or(w.settings.History, w.engine.config.Window)
	case documents:
		return cmp.Or(w.settings.History, 3*w.dataTokens/8)
	}
	return cmp.Or(w.settings.History, 3*w.dataTokens/4)
}

// latest returns the end of the conversation that fits: whole turns, or the end of the last.
func (w *Workspace) latest(ctx context.Context, dialogue store.Selection, last int, fit room) ([]span, error) {
	stored, err := dialogue.Turns(ctx, last-fit.spans, last)
	first, tokens := len(stored), 0
	for first > 0 && len(stored)-first < fit.spans {
		if tokens += stored[first-1].Tokens + markerTokens; tokens > fit.tokens {
			break
		}
		first--
	}
	spans := w.dialogue(stored[first:])
	for need := countTokens(spans); first < len(stored); first++ {
		if whole := first == 0 || stored[first-1].Turn != stored[first].Turn; need <= fit.tokens && (whole || stored[first].Turn == last) {
			// A reply that lost its message gains a marker.
			if kept := w.dialogue(stored[first:]); countTokens(kept) <= fit.tokens {
				return kept, err
			}
		}
		need, spans = need-len(spans[0].tokens), spans[1:]
	}
	return nil, err
}

// earlier returns the turns before the latest that match the query, in order.
func (t *turn) earlier(ctx context.Context, dialogue store.Selection, latest []span, left room) (spans []span, err error) {
	hits, err := dialogue.Search(ctx, t.queries[0], len(latest)+8*recalledTurns)
	var turns []int
	var best float64
	for _, hit := range hits {
		if turn := hit.Span.Turn; len(latest) > 0 && turn >= latest[0].Turn || slices.Contains(turns, turn) {
			continue
		}
		if best = max(best, hit.Score); hit.Score < best/2 || len(turns) == recalledTurns {
			break
		}
		stored, err := dialogue.Turns(ctx, hit.Span.Turn, hit.Span.Turn)
		if err != nil {
			return nil, err
		}
		for _, choice := range [][]span{t.dialogue(stored), t.dialogue([]record.Span{hit.Span})} {
			if left.take(choice...) {
				spans, turns = append(spans, choice...), append(turns, hit.Span.Turn)
				break
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.Turn, b.Turn) })
	return spans, err
}

// query returns what to recall for a message. One that follows up takes the messages that it leans on.
func query(message string, latest []span) string {
	leans := prose.FollowsUp(message)
	for _, s := range slices.Backward(latest) {
		if leans && s.Channel == record.UserMessage {
			message, leans = s.Text+" "+message, prose.FollowsUp(s.Text)
		}
	}
	return message
}
