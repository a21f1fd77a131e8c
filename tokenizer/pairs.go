package tokenizer

import (
	"math/bits"
	"math/rand/v2"
)

// pairTable maps two token ids to the rank of their merge. Most lookups are of absent pairs,
// and one word a slot keeps those to a single cache line, which a Go map does not.
type pairTable struct {
	// Open addressing, at most a third full. A slot is left<<43 | right<<22 | rank+1, or 0.
	slots  []uint64
	factor uint64 // random, so that no file can make its pairs collide
	shift  uint
}

const (
	idBits   = 21
	rankBits = 64 - 2*idBits
	rankMask = 1<<rankBits - 1
)

func newPairTable(pairs int) pairTable {
	n := uint(bits.Len(uint(3*pairs + 1)))
	return pairTable{slots: make([]uint64, 1<<n), factor: rand.Uint64() | 1, shift: 64 - n}
}

// slot returns where a pair is or would go, and its key.
func (t *pairTable) slot(left, right int32) (_ *uint64, key uint64) {
	key = uint64(left)<<idBits | uint64(right)
	hash := key * t.factor
	for i := (hash ^ hash>>32) * t.factor >> t.shift; ; i = (i + 1) & uint64(len(t.slots)-1) {
		if s := &t.slots[i]; *s == 0 || *s>>rankBits == key {
			return s, key
		}
	}
}

func (t *pairTable) set(left, right, rank int32) {
	s, key := t.slot(left, right)
	*s = key<<rankBits | uint64(rank+1)
}

// get returns a pair's rank, or none.
func (t *pairTable) get(left, right int32) int32 {
	s, _ := t.slot(left, right)
	return int32(*s&rankMask) - 1
}
