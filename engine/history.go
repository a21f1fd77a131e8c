package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/record"
)

const (
	// recalledTurns is the most old turns that come back into one view.
	recalledTurns = 3
	// clearLead is how many times the score of the latest turns an old one needs, to be read after them.
	// Below it, one of those may be a correction.
	clearLead = 1.5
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
func (w *Workspace) latest(ctx context.Context, dialogue ledger.Dialogue, last int, fit room) ([]span, error) {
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

// withEarlier adds to the latest turns those before them that match the query. All are in order, except
// that one which matches far better than any of the latest comes last, where a small model heeds it.
func (t *turn) withEarlier(ctx context.Context, dialogue ledger.Dialogue, latest []span, left room) (spans []span, err error) {
	hits, err := dialogue.Search(ctx, t.queries[0], len(latest)+8*recalledTurns)
	var turns []int
	var best, bestLatest float64
	for _, hit := range hits {
		if len(latest) > 0 && hit.Span.Turn >= latest[0].Turn {
			bestLatest = max(bestLatest, hit.Score)
			continue
		}
		if best = max(best, hit.Score); hit.Score < best/2 || len(turns) == recalledTurns || slices.Contains(turns, hit.Span.Turn) {
			continue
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
	// A follow-up needs the turn before it.
	last := 0
	if len(turns) > 0 && best >= clearLead*bestLatest && t.queries[0] == t.message.Text() {
		last = turns[0]
	}
	place := func(s span) int {
		if s.Turn == last {
			return math.MaxInt
		}
		return s.Turn
	}
	spans = append(spans, latest...)
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(place(a), place(b)) })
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
