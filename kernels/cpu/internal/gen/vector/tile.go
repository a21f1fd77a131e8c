package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const tileVectors = 3

// pitch is the bytes from one row of a tile to the next.
func (t target) pitch() int { return tileVectors * t.bytes() }

func (t target) tiles() {
	for vectors := 1; vectors <= tileVectors; vectors++ {
		t.tile(vectors)
	}
	t.mask()
	t.softmax()
}

// block is lanes/2 rows of the tile dst, held in registers. At three vectors a row that is 3/4 of them.
type block struct {
	target
	dst, ahead    operand.Mem
	rows, vectors int
	sums          []vec
}

func (t target) newBlock(dst operand.Mem, vectors int) block {
	return block{t, dst, pointer("ahead"), t.lanes / 2, vectors, t.vecs(t.lanes / 2 * vectors)}
}

// eachRow calls f with vector v of each row, and its place in memory.
func (b block) eachRow(v int, f func(row int, sum vec, place operand.Mem)) {
	for row := range b.rows {
		f(row, b.sums[row*b.vectors+v], b.dst.Offset(row*b.pitch()+v*b.bytes()))
	}
}

func (b block) zero() {
	for _, sum := range b.sums {
		zero(sum)
	}
}

// accumulate adds the product of the 32-bit elements at first with the tile in parameter b.
func (b block) accumulate(first operand.Mem, multiplyAdd func(...operand.Op)) {
	a, aStride, tile := operand.Mem{Base: build.GP64()}, integer("aStride"), pointer("b")
	build.MOVQ(first.Base, a.Base)
	step := integer("step")
	repeat("term", integer("depth"), 1, func() {
		build.PREFETCHT1(b.ahead)
		build.ADDQ(step, b.ahead.Base)
		var terms []vec
		for v := range b.vectors {
			terms = append(terms, b.load(tile.Offset(v*b.bytes())))
		}
		for row := range b.rows {
			weight := b.broadcast(a.Offset(4 * row))
			for v, term := range terms {
				multiplyAdd(term, weight, b.sums[row*b.vectors+v])
			}
		}
		build.ADDQ(aStride, a.Base)
		advance(tile, b.pitch())
	})
}

// store writes the block, and moves on to the next.
func (b block) store() {
	for i, sum := range b.sums {
		build.VMOVUPS(sum, b.dst.Offset(i/b.vectors*b.pitch()+i%b.vectors*b.bytes()))
	}
	advance(b.dst, b.rows*b.pitch())
}

func (t target) tile(vectors int) {
	t.beginAs(fmt.Sprint("tile", vectors), "tile")
	block, a, fade := t.newBlock(pointer("dst"), vectors), pointer("a"), pointer("fade")
	repeat("block", integer("rows"), block.rows, func() {
		block.zero()
		build.TESTQ(fade.Base, fade.Base)
		build.JZ(operand.LabelRef("started"))
		for v := range vectors {
			factor := t.load(fade.Offset(v * t.bytes()))
			block.eachRow(v, func(_ int, sum vec, old operand.Mem) { build.VMULPS(old, factor, sum) })
		}
		build.Label("started")
		block.accumulate(a, build.VFMADD231PS)
		block.store()
		advance(a, 4*block.rows)
	})
	end()
}

func (t target) mask() {
	t.begin("mask")
	scores, visible := pointer("scores"), t.load(pointer("visible"))
	key, one, hidden := t.constant(0), t.constant(1), t.constant(math.Inf(-1))
	repeat("next", integer("keys"), 1, func() {
		v := t.load(scores)
		if t.wide() {
			build.VCMPPS(greaterOrEqual, visible, key, reg.K1)
			build.VBLENDMPS(hidden, v, reg.K1, v)
		} else {
			late := t.vec()
			build.VCMPPS(greaterOrEqual, visible, key, late)
			build.VBLENDVPS(late, hidden, v, v)
		}
		build.VMOVUPS(v, scores)
		build.VADDPS(one, key, key)
		advance(scores, t.pitch())
	})
	end()
}

func (t target) softmax() {
	t.begin("softmax")
	t.softmaxStep(lowestNormal, func(vec) {})
	end()
}

// softmaxStep emits one step of the online softmax, and returns the row after the last. adjust may
// change a weight between its being summed and stored.
func (t target) softmaxStep(lowest float64, adjust func(weight vec)) operand.Mem {
	top, total, scores := pointer("top"), pointer("total"), pointer("scores")

	// Two maxima take turns, to halve the chain of dependent instructions. With an odd number of
	// keys the second reads one key twice.
	high, other, last := t.load(top), t.load(top), operand.Mem{Base: build.GP64()}
	build.IMUL3Q(operand.I32(t.pitch()), integer("keys"), last.Base)
	build.ADDQ(scores.Base, last.Base)
	repeat("highest", integer("keys"), 2, func() {
		advance(last, -t.pitch())
		build.VMAXPS(scores, high, high)
		build.VMAXPS(last, other, other)
		advance(scores, t.pitch())
	})
	build.VMAXPS(other, high, high)

	exp2, sum := t.exp2(lowest), t.constant(0)
	scores = pointer("scores")
	repeat("weigh", integer("keys"), 1, func() {
		v := t.load(scores)
		build.VSUBPS(high, v, v)
		p := exp2(v)
		build.VADDPS(p, sum, sum)
		adjust(p)
		build.VMOVUPS(p, scores)
		advance(scores, t.pitch())
	})

	old := t.load(top)
	build.VSUBPS(high, old, old)
	fade := exp2(old)
	build.VFMADD231PS(total, fade, sum)
	build.VMOVUPS(high, top)
	build.VMOVUPS(sum, total)
	build.VMOVUPS(fade, pointer("fade"))
	return scores
}
