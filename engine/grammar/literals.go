package grammar

import (
	"slices"
	"sort"
)

// literals is the node of a fixed set of texts.
type literals struct {
	texts  []string // sorted, so that those with a common prefix are a range
	values []*value // what they spell, if they are JSON
}

func newLiterals(texts []string) *literals {
	return &literals{texts: slices.Compact(slices.Sorted(slices.Values(texts)))}
}

func (l *literals) step(f frame, b byte, _ *State) (frame, bool) {
	if f.count == 0 {
		f.end = int32(len(l.texts))
	}
	texts, read := l.texts[f.at:f.end], int(f.count)
	from := func(b int) int32 {
		return f.at + int32(sort.Search(len(texts), func(i int) bool {
			return len(texts[i]) > read && int(texts[i][read]) >= b
		}))
	}
	f.at, f.end = from(int(b)), from(int(b)+1)
	f.count++
	return f, f.at < f.end
}

func (l *literals) complete(f frame) bool {
	return len(l.texts) > 0 && len(l.texts[f.at]) == int(f.count)
}
