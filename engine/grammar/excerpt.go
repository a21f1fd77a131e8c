package grammar

import "slices"

// An excerpt is the node of a subsequence of words. Each word of the output is
// matched to its earliest place, which leaves the most for those after it.
type excerpt struct {
	words    int32
	children map[branch]int32 // a trie of the words; its root is 0
	last     []int32          // by trie node, the place of the last word through it
	places   map[int32][]int32
}

type branch struct {
	from int32
	by   int32 // a byte, widened so that the key has no padding and hashes quickly
}

func newExcerpt(words []string) *excerpt {
	e := &excerpt{int32(len(words)), map[branch]int32{}, []int32{0}, map[int32][]int32{}}
	for place, word := range words {
		var at int32
		for _, b := range []byte(word) {
			child, ok := e.children[branch{at, int32(b)}]
			if !ok {
				child = int32(len(e.last))
				e.children[branch{at, int32(b)}] = child
				e.last = append(e.last, 0)
			}
			at, e.last[child] = child, int32(place)
		}
		e.places[at] = append(e.places[at], int32(place))
	}
	return e
}

func (e *excerpt) step(f frame, b byte, _ *State) (frame, bool) {
	if b == ' ' {
		place, ok := e.place(f)
		f.at, f.count = 0, place+1
		return f, ok && f.count < e.words
	}
	child, ok := e.children[branch{f.at, int32(b)}]
	f.at = child
	return f, ok && e.last[child] >= f.count
}

func (e *excerpt) complete(f frame) bool {
	_, ok := e.place(f)
	return ok
}

// place finds the word just read among those not yet passed.
func (e *excerpt) place(f frame) (int32, bool) {
	places := e.places[f.at]
	if i, _ := slices.BinarySearch(places, f.count); i < len(places) {
		return places[i], true
	}
	return 0, false
}
