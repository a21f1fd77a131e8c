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

// tile holds lanes/2 rows of dst in registers, which at three vectors a row is 3/4 of them.
func (t target) tile(vectors int) {
	t.begin(fmt.Sprint("tile", vectors), "(dst, a *float32, aStride int, b *float32, rows, depth int, fade *float32)")
	dst, firstA, aStride, fade := pointer("dst"), pointer("a"), integer("aStride"), pointer("fade")
	height := t.lanes / 2
	accs := t.vecs(height * vectors)
	place := func(i int) operand.Mem { return dst.Offset(i/vectors*t.pitch() + i%vectors*t.bytes()) }
	repeat("block", integer("rows"), height, func() {
		for _, acc := range accs {
			zero(acc)
		}
		build.TESTQ(fade.Base, fade.Base)
		build.JZ(operand.LabelRef("started"))
		for v := range vectors {
			factor := t.load(fade.Offset(v * t.bytes()))
			for i := v; i < len(accs); i += vectors {
				build.VMULPS(place(i), factor, accs[i])
			}
		}
		build.Label("started")
		a, b := operand.Mem{Base: build.GP64()}, pointer("b")
		build.MOVQ(firstA.Base, a.Base)
		repeat("term", integer("depth"), 1, func() {
			var row []vec
			for v := range vectors {
				row = append(row, t.load(b.Offset(v*t.bytes())))
			}
			for r := range height {
				weight := t.broadcast(a.Offset(4 * r))
				for v := range vectors {
					build.VFMADD231PS(row[v], weight, accs[r*vectors+v])
				}
			}
			build.ADDQ(aStride, a.Base)
			advance(b, t.pitch())
		})
		for i, acc := range accs {
			build.VMOVUPS(acc, place(i))
		}
		advance(dst, height*t.pitch())
		advance(firstA, 4*height)
	})
	end()
}

func (t target) mask() {
	t.begin("mask", "(scores *float32, keys int, visible *float32)")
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
	t.begin("softmax", "(scores *float32, keys int, top, total, fade *float32)")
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

	exp2, sum := t.exp2(), t.constant(0)
	scores = pointer("scores")
	repeat("weigh", integer("keys"), 1, func() {
		v := t.load(scores)
		build.VSUBPS(high, v, v)
		p := exp2(v)
		build.VMOVUPS(p, scores)
		build.VADDPS(p, sum, sum)
		advance(scores, t.pitch())
	})

	old := t.load(top)
	build.VSUBPS(high, old, old)
	fade := exp2(old)
	build.VFMADD231PS(total, fade, sum)
	build.VMOVUPS(high, top)
	build.VMOVUPS(sum, total)
	build.VMOVUPS(fade, pointer("fade"))
	end()
}
