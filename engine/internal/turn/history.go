package turn

import (
	"context"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/view"
	"github.com/divkv/divkv/engine/record"
)

const (
	// firstLoad is how many turns are read at first. Each further read takes twice as many.
	firstLoad = 16
	// hitsPerTurn is how many hits are asked for, for each turn whose best one counts.
	hitsPerTurn = 8
)

// conversation is the turns that one request may read.
type conversation struct {
	dialogue ledger.Dialogue
	composer view.Composer
	last     int // the latest turn, or 0
}

// history is what a view holds of a conversation.
type history struct {
	spans []view.Span
	// turns counts those that it holds whole. whole is set if that is all of them.
	turns int
	whole bool
}

// end returns the last turns, as many as take more than so many tokens in a view, or all.
func (c conversation) end(ctx context.Context, tokens int) (spans []view.Span, all bool, err error) {
	last := c.last
	for n := firstLoad; last > 0 && tokens >= 0; n *= 2 {
		stored, err := c.dialogue.Turns(ctx, last-n+1, last)
		if err != nil {
			return nil, false, err
		}
		more, err := c.composer.Dialogue(stored)
		if err != nil {
			return nil, false, err
		}
		spans, tokens, last = append(more, spans...), tokens-view.Tokens(more), last-n
	}
	return spans, last <= 0, nil
}

// latest returns all of the conversation if that fits, and otherwise its end.
func (c conversation) latest(ctx context.Context, room view.HistoryRoom) (history, error) {
	spans, all, err := c.end(ctx, max(room.Whole.Tokens, room.Latest.Tokens))
	if err != nil {
		return history{}, err
	}
	if all && room.Whole.Holds(spans...) {
		return history{spans: spans, turns: countTurns(spans), whole: true}, nil
	}
	var h history
	if h.spans, err = c.composer.Latest(spans, room.Latest); err != nil {
		return h, err
	}
	h.turns = countTurns(h.spans)
	if before := len(spans) - len(h.spans) - 1; h.turns > 0 && before >= 0 && spans[before].Turn == h.spans[0].Turn {
		h.turns--
	}
	return h, nil
}

func countTurns(spans []view.Span) int {
	return len(slices.CompactFunc(slices.Clone(spans), func(a, b view.Span) bool { return a.Turn == b.Turn }))
}

// withEarlier adds to the latest turns those before them that match a query. An old turn that matches
// far better than the recent ones is read last if it may lead, and so twice if it is among the latest.
func (c conversation) withEarlier(ctx context.Context, h history, query string, room view.Room, mayLead bool) (history, error) {
	firstLatest := math.MaxInt
	if len(h.spans) > 0 {
		firstLatest = h.spans[0].Turn
	}
	firstRecent := max(firstLatest, c.last+1-view.RecentTurns)
	if firstRecent == 1 {
		return h, nil
	}
	hits, err := c.dialogue.Search(ctx, query, hitsPerTurn*(view.RecentTurns+view.EarlierTurns))
	if err != nil {
		return h, err
	}
	matches, taken := view.Match(hits, firstRecent), 0
	var leading []view.Span
	for i, match := range matches.Spans {
		leads := i == 0 && matches.Leads && mayLead
		if taken == view.EarlierTurns || match.Turn >= firstLatest && !leads {
			continue
		}
		spans, whole, err := c.turnOf(ctx, match, &room)
		if err != nil {
			return h, err
		}
		if whole && match.Turn < firstLatest {
			h.turns++
		}
		if taken += min(len(spans), 1); leads {
			leading = spans
		} else {
			h.spans = append(h.spans, spans...)
		}
	}
	h.spans = append(view.ByTurn(h.spans), leading...)
	return h, nil
}

// turnOf takes room for the turn that a span is of, or else for the span alone, or else returns nothing.
func (c conversation) turnOf(ctx context.Context, s record.Span, room *view.Room) (spans []view.Span, whole bool, err error) {
	turn, err := c.dialogue.Turns(ctx, s.Turn, s.Turn)
	if err != nil {
		return nil, false, err
	}
	for _, stored := range [][]record.Span{turn, {s}} {
		if spans, err = c.composer.Dialogue(stored); err != nil || room.Take(spans...) {
			return spans, len(stored) == len(turn), err
		}
	}
	return nil, false, nil
}

// read returns as much of the conversation as there is room for, and the query for a message that follows it.
func (c conversation) read(ctx context.Context, message string, room view.HistoryRoom) (history, string, error) {
	h, err := c.latest(ctx, room)
	if err != nil {
		return h, "", err
	}
	query := view.Query(message, h.spans)
	if room.Earlier == 0 {
		return h, query, nil
	}
	left := room.All
	if h.whole {
		left = room.Again
	}
	if !left.Take(h.spans...) {
		return h, query, nil
	}
	left.Tokens = min(left.Tokens, room.Earlier)
	h, err = c.withEarlier(ctx, h, query, left, query == message) // a follow-up needs the turn before it last
	return h, query, err
}
