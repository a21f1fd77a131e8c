package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

func (t target) conversions() {
	t.begin("widen", "(dst *float32, src *byte, n int)")
	dst, src := pointer("dst"), pointer("src")
	t.each(func() {
		v := t.vec()
		build.VCVTPH2PS(src, v)
		build.VMOVUPS(v, dst)
		advance(src, 2*t.lanes)
	}, dst)
	end()

	t.begin("narrow", "(dst *byte, src *float32, n int)")
	dst, src = pointer("dst"), pointer("src")
	t.each(func() {
		const nearestEven = operand.U8(0)
		build.VCVTPS2PH(nearestEven, t.load(src), dst)
		advance(dst, 2*t.lanes)
	}, src)
	end()

	t.begin("widenRows", "(dst *float32, src *byte, scales *float32, n int)")
	scales := pointer("scales")
	var columns []vec
	for i := range 64 / t.lanes {
		columns = append(columns, t.load(scales.Offset(i*t.bytes())))
	}
	t.widenBytes(64, func() []vec { return columns })

	t.begin("widenBlocks", "(dst *float32, src *byte, scales *float32, n int)")
	scales = pointer("scales")
	t.widenBytes(32, func() []vec {
		scale := t.broadcast(scales)
		advance(scales, 4)
		return []vec{scale}
	})

	if !t.wide() {
		t.transpose()
	}
}

// widenBytes emits the rest of a routine that scales groups of signed bytes.
func (t target) widenBytes(group int, nextScales func() []vec) {
	dst, src := pointer("dst"), pointer("src")
	repeat("next", integer("n"), group, func() {
		scales := nextScales()
		for i := range group / t.lanes {
			v := t.vec()
			build.VPMOVSXBD(src.Offset(i*t.lanes), v)
			build.VCVTDQ2PS(v, v)
			build.VMULPS(scales[i%len(scales)], v, v)
			build.VMOVUPS(v, dst.Offset(i*t.bytes()))
		}
		advance(src, group)
		advance(dst, 4*group)
	})
	end()
}

// transpose turns 8 rows of n columns, four columns at a time. Rows r and r+4 are loaded into the
// halves of one register, which leaves a 4×4 transposition within each half.
func (t target) transpose() {
	t.begin("transpose", "(dst *float32, dstStride int, src *float32, srcStride, n int)")
	dst, dstStride, src, srcStride := pointer("dst"), integer("dstStride"), pointer("src"), integer("srcStride")
	rows := strided(src, srcStride, 8)
	offset := build.GP64()
	build.XORQ(offset, offset)
	repeat("next", integer("n"), 4, func() {
		in, pairs := t.vecs(4), t.vecs(4)
		for r, v := range in {
			build.VMOVUPS(rows[r].Idx(offset, 1), v.AsX())
			build.VINSERTF128(operand.U8(1), rows[r+4].Idx(offset, 1), v, v)
		}
		for i := range 2 {
			build.VUNPCKLPS(in[2*i+1], in[2*i], pairs[i])
			build.VUNPCKHPS(in[2*i+1], in[2*i], pairs[2+i])
		}
		for c := range 4 {
			v := t.vec()
			build.VSHUFPS([]operand.U8{0x44, 0xee}[c%2], pairs[c&2+1], pairs[c&2], v)
			build.VMOVUPS(v, dst)
			build.ADDQ(dstStride, dst.Base)
		}
		build.ADDQ(operand.I32(16), offset)
	})
	end()
}

// strided returns n pointers, each stride bytes after the one before.
func strided(first operand.Mem, stride operand.Op, n int) []operand.Mem {
	all := []operand.Mem{first}
	for len(all) < n {
		p := build.GP64()
		build.MOVQ(all[len(all)-1].Base, p)
		build.ADDQ(stride, p)
		all = append(all, operand.Mem{Base: p})
	}
	return all
}
