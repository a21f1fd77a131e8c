// Package upkeep holds the policies that choose, after a turn, which cold spans stay in L2: records
// in, rankings out. It knows nothing of the store or the cache.
package upkeep

import (
	"cmp"
	"slices"

	"github.com/divkv/divkv/engine/record"
)

// Turns is how far back a policy sees.
const Turns = 8

// Candidate is a span of L3 that was in one of the latest views.
type Candidate struct {
	Span record.Span
	// Attention has an element for each of the latest Turns turns, oldest first. It is the span's
	// share of the attention to data, times the spans in that view: 1 is an even share, and 0 is
	// out of view.
	Attention []float64
}

// Policy chooses the spans that are in the next view whatever is asked. They stay data.
type Policy interface {
	// Promote returns candidates, best first. The engine takes them until a quarter of the L2 budget
	// is spent, and demotes all others. It must depend on its argument alone.
	Promote(candidates []Candidate) []Candidate
}

// Attended promotes a span that drew well over an even share in two of the last three turns.
type Attended struct{}

// Promote ranks by the attention of those turns.
func (Attended) Promote(candidates []Candidate) []Candidate {
	heat := func(c Candidate) (sum float64, turns int) {
		for _, weight := range c.Attention[Turns-3:] {
			if sum += weight; weight >= 1.25 {
				turns++
			}
		}
		return sum, turns
	}
	kept := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool {
		_, turns := heat(c)
		return turns < 2
	})
	slices.SortStableFunc(kept, func(a, b Candidate) int {
		first, _ := heat(a)
		second, _ := heat(b)
		return cmp.Compare(second, first)
	})
	return kept
}
