package view

import "github.com/divkv/divkv/engine/setting"

const (
	// looseSpans is the longest history in which every span is a part of its own.
	looseSpans = 32
	// blockTurns is how many turns may share a part. Blocks are counted from the first turn of the
	// conversation, so that a part keeps its KV when turns are added after it or dropped before it.
	blockTurns = 8
)

// pack divides spans into parts. A part takes whole pages, so a long history of short turns would take
// many times its size: there the turns of each block but the latest are encoded together.
func pack(spans []Span) (parts []Extent) {
	history, latest := 0, 0
	for _, s := range spans {
		if s.Turn > 0 {
			history, latest = history+1, max(latest, block(s))
		}
	}
	tokens := 0
	for i, s := range spans {
		old := history > looseSpans && s.Turn > 0 && block(s) < latest
		if old && i > 0 && block(spans[i-1]) == block(s) && tokens+len(s.IDs) <= setting.MaxSpan {
			parts[len(parts)-1].End++
			tokens += len(s.IDs)
			continue
		}
		parts, tokens = append(parts, Extent{i, i + 1}), len(s.IDs)
	}
	return parts
}

func block(s Span) int { return (s.Turn + blockTurns - 1) / blockTurns }

// Room is what is left of a view.
type Room struct{ Tokens, Parts int }

// Holds reports whether there is room for the spans.
func (r Room) Holds(spans ...Span) bool { return r.Take(spans...) }

// Take uses up room for the spans, if there is enough.
func (r *Room) Take(spans ...Span) bool {
	left := Room{r.Tokens - Tokens(spans), r.Parts - len(pack(spans))}
	if left.Tokens < 0 || left.Parts < 0 {
		return false
	}
	*r = left
	return true
}
