package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (t target) reductions() {
	t.begin("sum")
	t.reduce(0, build.VADDPS, func(acc, v vec) { build.VADDPS(v, acc, acc) })

	// VMAXPS gives its first operand when either is NaN.
	t.begin("max")
	t.reduce(math.Inf(-1), build.VMAXPS, func(acc, v vec) { build.VMAXPS(acc, v, acc) })

	t.begin("squares")
	mean := t.scalar("mean")
	t.reduce(0, build.VADDPS, func(acc, v vec) {
		build.VSUBPS(mean, v, v)
		build.VFMADD231PS(v, v, acc)
	})

	t.find()
}

// reduceLoops take four vectors at a time, and then one.
var reduceLoops = []struct {
	label, after string
	vectors      int
}{{"four", "one", 4}, {"one", "fold", 1}}

// reduce emits the rest of a routine that takes x into four accumulators, and folds them.
func (t target) reduce(start float64, fold func(...operand.Op), take func(acc, v vec)) {
	x, n := pointer("x"), integer("n")
	accs := []vec{t.constant(start), t.constant(start), t.constant(start), t.constant(start)}
	for _, loop := range reduceLoops {
		build.Label(loop.label)
		build.CMPQ(n, operand.I32(loop.vectors*t.lanes))
		build.JL(operand.LabelRef(loop.after))
		for i, acc := range accs[:loop.vectors] {
			take(acc, t.load(x.Offset(i*t.bytes())))
		}
		advance(x, loop.vectors*t.bytes())
		build.SUBQ(operand.I32(loop.vectors*t.lanes), n)
		build.JMP(operand.LabelRef(loop.label))
	}
	build.Label("fold")
	fold(accs[1], accs[0], accs[0])
	fold(accs[3], accs[2], accs[2])
	fold(accs[2], accs[0], accs[0])
	t.returnFolded(accs[0], fold)
}

func (t target) find() {
	t.begin("find")
	x, least, i, hits := pointer("x"), t.scalar("least"), build.GP64(), build.GP64()
	build.XORQ(i, i)
	repeat("next", integer("n"), t.lanes, func() {
		v := t.load(x.Idx(i, 4))
		if t.wide() {
			build.VCMPPS(greaterOrEqual, least, v, reg.K1)
			build.KMOVW(reg.K1, hits.As32())
		} else {
			build.VCMPPS(greaterOrEqual, least, v, v)
			build.VMOVMSKPS(v, hits.As32())
		}
		build.TESTL(hits.As32(), hits.As32())
		build.JNZ(operand.LabelRef("found"))
		build.ADDQ(operand.I32(t.lanes), i)
	})
	build.Store(i, build.ReturnIndex(0))
	end()
	build.Label("found")
	build.BSFQ(hits, hits)
	build.ADDQ(hits, i)
	build.Store(i, build.ReturnIndex(0))
	end()
}

func (t target) elements() {
	t.begin("add")
	dst, x := pointer("dst"), pointer("x")
	t.each(func() {
		v := t.load(x)
		build.VADDPS(dst, v, v)
		build.VMOVUPS(v, dst)
	}, dst, x)
	end()

	t.begin("scale")
	dst, x, factor := pointer("dst"), pointer("x"), t.scalar("factor")
	t.each(func() {
		v := t.vec()
		build.VMULPS(x, factor, v)
		build.VMOVUPS(v, dst)
	}, dst, x)
	end()

	t.begin("normalize")
	dst, x, gain := pointer("dst"), pointer("x"), pointer("gain")
	mean, factor := t.scalar("mean"), t.scalar("factor")
	t.each(func() {
		v := t.load(x)
		build.VSUBPS(mean, v, v)
		build.VMULPS(factor, v, v)
		build.VMULPS(gain, v, v)
		build.VMOVUPS(v, dst)
	}, dst, x, gain)
	end()

	t.rotate()
}

// rotate does not fuse its products, so that a key has the same bits on every level.
func (t target) rotate() {
	t.begin("rotate")
	dst, x, angles, half, factor := pointer("dst"), pointer("x"), pointer("angles"), integer("half"), t.scalar("factor")
	t.each(func() {
		a, b, cos, sin := t.load(x), t.load(x.Idx(half, 4)), t.load(angles), t.load(angles.Idx(half, 4))
		turn := func(out operand.Mem, own, twin vec, join func(...operand.Op)) {
			v, w := t.vec(), t.vec()
			build.VMULPS(cos, own, v)
			build.VMULPS(sin, twin, w)
			join(w, v, v)
			build.VMULPS(factor, v, v)
			build.VMOVUPS(v, out)
		}
		turn(dst, a, b, build.VSUBPS)
		turn(dst.Idx(half, 4), b, a, build.VADDPS)
	}, dst, x, angles)
	end()
}
