package view

import (
	"cmp"
	"slices"
	"sort"

	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

const (
	// RecentTurns is how far back a small model finds a fact by itself. It heeds an older one only if that comes last.
	RecentTurns = 8
	// EarlierTurns is the most old turns that come back into a view that cannot hold them all.
	EarlierTurns = 3
	// clearLead is how many times the score of the recent turns an old one needs, to be read after them.
	// Below it, one of those may be a correction.
	clearLead = 1.5
)

// Latest returns the end of a dialogue that fits: whole turns, or the end of the last.
func (c Composer) Latest(all []Span, room Room) (kept []Span, err error) {
	for first := sort.Search(len(all), func(i int) bool { return Tokens(all[i:]) <= room.Tokens }); first < len(all); first++ {
		if kept = all[first:]; first > 0 && all[first-1].Turn == all[first].Turn {
			if all[first].Turn != all[len(all)-1].Turn {
				continue
			}
			// A reply that lost its message gains a turn change.
			if kept, err = c.Dialogue(Stored(kept)); err != nil {
				return nil, err
			}
		}
		if room.Holds(kept...) {
			return kept, nil
		}
	}
	return nil, nil
}

// Matches is the old turns that bear on a query.
type Matches struct {
	// Spans has the best span of each turn, best first.
	Spans []record.Span
	// Leads is set if the first matches far better than any of the recent turns.
	Leads bool
}

// Match picks, from hits in the conversation, the turns before the first recent one.
func Match(hits []recall.Hit, firstRecent int) (m Matches) {
	var best, bestRecent float64
	for _, hit := range hits {
		if hit.Span.Turn >= firstRecent {
			bestRecent = max(bestRecent, hit.Score)
			continue
		}
		best = max(best, hit.Score)
		if hit.Score >= best/2 && !slices.ContainsFunc(m.Spans, func(s record.Span) bool { return s.Turn == hit.Span.Turn }) {
			m.Spans = append(m.Spans, hit.Span)
		}
	}
	m.Leads = len(m.Spans) > 0 && best >= clearLead*bestRecent
	return m
}

// ByTurn orders a history as it took place.
func ByTurn(history []Span) []Span {
	return slices.SortedStableFunc(slices.Values(history), func(a, b Span) int { return cmp.Compare(a.Turn, b.Turn) })
}

// Query returns what to recall for a message. One that follows up takes the messages that it leans on.
func Query(message string, latest []Span) string {
	leans := prose.FollowsUp(message)
	for _, s := range slices.Backward(latest) {
		if leans && s.Channel == record.UserMessage {
			message, leans = s.Text+" "+message, prose.FollowsUp(s.Text)
		}
	}
	return message
}
