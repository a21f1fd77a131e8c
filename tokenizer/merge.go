package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// none marks an absent token, merge or neighbour.
const none = -1

// unknown marks a token whose merges have not been traced.
const unknown = -2

// mergeTable is the merge list over token ids. No control token is in it.
type mergeTable struct {
	ofByte [256]int32     // each byte's token, or none
	ofRune map[rune]int32 // in SentencePiece, the characters outside ASCII that have a token
	ranks  pairTable      // pair → place in the list
	parts  [][2]int32     // by place in the list; none if the merge is left out
	result []int32        // by place in the list
	turns  []int32        // by place in the list, ascending, if some merges tie; then the leftmost is first
}

func (t *mergeTable) turn(rank int32) int32 {
	if t.turns == nil {
		return rank
	}
	return t.turns[rank]
}

func newMergeTable(merges []string, plain map[string]int32, control func(name string) (int32, bool)) (*mergeTable, error) {
	t := &mergeTable{ranks: newPairTable(len(merges)), parts: make([][2]int32, len(merges)), result: make([]int32, len(merges))}
	var joined []byte
	for rank, merge := range merges {
		left, right, _ := strings.Cut(merge, " ")
		joined = append(append(joined[:0], left...), right...)
		l, leftOK := plain[left]
		r, rightOK := plain[right]
		id, joinedOK := plain[string(joined)]
		if leftOK && rightOK && joinedOK {
			t.ranks.set(l, r, int32(rank))
			t.parts[rank], t.result[rank] = [2]int32{l, r}, id
			continue
		}
		t.parts[rank] = [2]int32{none, none}
		// A merge from or into a control token is left out, so that text cannot reach one.
		for _, token := range []string{left, right, string(joined)} {
			_, isPlain := plain[token]
			if _, isControl := control(token); !isPlain && !isControl {
				return nil, fmt.Errorf("merge %d needs %.64q, which is not in the vocabulary", rank, token)
			}
		}
	}
	return t, nil
}

// completions returns, for each of size tokens, the merge that completes it when the list is applied
// to its bytes, where one pass can tell. It is unknown for the others and none for a single byte.
func (t *mergeTable) completions(size int) []int32 {
	by := slices.Repeat([]int32{unknown}, size)
	for _, id := range t.ofByte {
		if id != none {
			by[id] = none
		}
	}
	for rank, p := range t.parts {
		left, right := p[0], p[1]
		if left == none || by[left] == unknown || by[right] == unknown || t.ranks.get(left, right) != int32(rank) {
			continue
		}
		if !t.crosses(left, right, by) {
			by[t.result[rank]] = int32(rank)
		}
	}
	return by
}

// crosses reports whether a merge across the border of two tokens comes before both are complete.
// It undoes the merges beside the border, latest first. Of equal merges the leftmost is the earlier.
func (t *mergeTable) crosses(left, right int32, by []int32) bool {
	for by[left] != none || by[right] != none {
		var before int32
		if by[left] > by[right] {
			before, left = by[left], t.parts[by[left]][1]
		} else {
			before, right = by[right]+1, t.parts[by[right]][0]
		}
		if rank := t.ranks.get(left, right); rank != none && rank < before {
			return true
		}
	}
	return false
}

// merger applies a merge list to one word in O(n log n). Its memory is reused from word to word.
type merger struct {
	symbols []symbol // a linked list that starts at 0
	queue   []uint64 // a min-heap of turn<<32 | position; stale entries are skipped
}

type symbol struct {
	id         int32
	rank       int32 // of the merge with the next symbol, or none
	prev, next int32
}

// maxWord is the most bytes merged at once, which bounds the time and memory for each byte.
const maxWord = 1 << 20

// append appends the tokens of a word of any length.
func (m *merger) append(ids []int32, word string, t *mergeTable) []int32 {
	for word != "" {
		n := min(len(word), maxWord)
		for t.ofRune != nil && n < min(len(word), maxWord+utf8.UTFMax) && !utf8.RuneStart(word[n]) {
			n++
		}
		ids, _ = m.merge(ids, word[:n], t)
		word = word[n:]
	}
	return ids
}

// start makes a symbol of each character that has a token, and of each other byte.
func (m *merger) start(word string, t *mergeTable) {
	m.symbols = m.symbols[:0]
	for i := 0; i < len(word); i++ {
		id := t.ofByte[word[i]]
		if t.ofRune != nil && word[i] >= utf8.RuneSelf {
			r, size := utf8.DecodeRuneInString(word[i:])
			if own, ok := t.ofRune[r]; ok && size > 1 {
				id, i = own, i+size-1
			}
		}
		if at := int32(len(m.symbols)); id != none {
			m.symbols = append(m.symbols, symbol{id: id, prev: at - 1, next: at + 1})
		}
	}
}

// merge appends the tokens of word, and returns the rank of the last merge applied, or none.
func (m *merger) merge(ids []int32, word string, t *mergeTable) (_ []int32, last int32) {
	m.start(word, t)
	if len(m.symbols) == 0 {
		return ids, none
	}
	m.symbols[len(m.symbols)-1].next = none
	for at := range m.symbols {
		m.offer(int32(at), t)
	}
	last = none
	for len(m.queue) > 0 {
		turn, at := m.pop()
		s := &m.symbols[at]
		rank := s.rank
		if rank == none || t.turn(rank) != turn {
			continue
		}
		right := &m.symbols[s.next]
		s.id, s.next, right.rank, last = t.result[rank], right.next, none, rank
		if s.next != none {
			m.symbols[s.next].prev = at
		}
		m.offer(at, t)
		if s.prev != none {
			m.offer(s.prev, t)
		}
	}
	for at := int32(0); at != none; at = m.symbols[at].next {
		ids = append(ids, m.symbols[at].id)
	}
	return ids, last
}

// offer queues the merge of a symbol with the next, if the list has one.
func (m *merger) offer(at int32, t *mergeTable) {
	s := &m.symbols[at]
	s.rank = none
	if s.next == none {
		return
	}
	if s.rank = t.ranks.get(s.id, m.symbols[s.next].id); s.rank == none {
		return
	}
	entry, i := uint64(t.turn(s.rank))<<32|uint64(at), len(m.queue)
	m.queue = append(m.queue, entry)
	for ; i > 0 && m.queue[(i-1)/2] > entry; i = (i - 1) / 2 {
		m.queue[i] = m.queue[(i-1)/2]
	}
	m.queue[i] = entry
}

// pop is written out because container/heap would allocate for every entry.
func (m *merger) pop() (turn, at int32) {
	q, n := m.queue, len(m.queue)-1
	top, moved, i := q[0], q[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && q[child+1] < q[child] {
			child++
		}
		if moved <= q[child] {
			break
		}
		q[i], i = q[child], child
	}
	q[i], m.queue = moved, q[:n]
	return int32(top >> 32), int32(uint32(top))
}
