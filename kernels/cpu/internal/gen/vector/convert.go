package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// nearestEven is an immediate of VCVTPS2PH.
const nearestEven = operand.U8(0)

func (t target) conversions() {
	t.begin("widen")
	dst, src := pointer("dst"), pointer("src")
	t.each(func() {
		v := t.vec()
		build.VCVTPH2PS(src, v)
		build.VMOVUPS(v, dst)
		advance(src, 2*t.lanes)
	}, dst)
	end()

	t.begin("narrow")
	dst, src = pointer("dst"), pointer("src")
	t.each(func() {
		build.VCVTPS2PH(nearestEven, t.load(src), dst)
		advance(dst, 2*t.lanes)
	}, src)
	end()

	t.begin("widenRows")
	scales := pointer("scales")
	var columns []vec
	for i := range 64 / t.lanes {
		columns = append(columns, t.load(scales.Offset(i*t.bytes())))
	}
	t.widenBytes(64, func() []vec { return columns })

	t.begin("widenBlocks")
	scales = pointer("scales")
	t.widenBytes(32, func() []vec {
		scale := t.broadcast(scales)
		advance(scales, 4)
		return []vec{scale}
	})

	if !t.wide() {
		t.transpose()
		t.encodeBlocks()
		t.prefetches()
	}
}

// encodeBlocks follows the arithmetic of DType.Encode for Q8_0, rounding for rounding.
func (t target) encodeBlocks() {
	order := build.GLOBL("unpack", build.RODATA|build.NOPTR)
	for lane := range 8 { // the packs work within each half of a register
		build.DATA(4*lane, operand.U32(lane/2+lane%2*4))
	}
	t.begin("encodeBlocks")
	dst, src, unpack := pointer("dst"), pointer("src"), t.load(order)
	sign, one, levels, belowHalf := t.constant(math.Copysign(0, -1)), t.constant(1), t.constant(127), t.constant(0.5-0x1p-25)
	repeat("next", integer("n"), 32, func() {
		block, scale, other := t.vecs(4), t.vec(), t.vec()
		zero(scale)
		for i := range block {
			block[i] = t.load(src.Offset(i * t.bytes()))
			build.VANDNPS(block[i], sign, other)
			build.VPMAXSD(other, scale, scale)
		}
		t.fold(scale, build.VPMAXSD)
		build.VDIVSS(levels.AsX(), scale.AsX(), scale.AsX())
		build.VCVTPS2PH(nearestEven, scale.AsX(), other.AsX())
		build.VPEXTRW(operand.U8(0), other.AsX(), dst)
		build.VCMPSS(notEqual, sign.AsX(), scale.AsX(), other.AsX())
		build.VDIVSS(scale.AsX(), one.AsX(), scale.AsX())
		build.VANDPS(other.AsX(), scale.AsX(), scale.AsX())
		build.VBROADCASTSS(scale.AsX(), scale)
		for _, v := range block {
			build.VMULPS(scale, v, v)
			build.VANDPS(sign, v, other)
			build.VORPS(belowHalf, other, other)
			build.VADDPS(other, v, v)
			build.VCVTTPS2DQ(v, v)
		}
		build.VPACKSSDW(block[1], block[0], block[0])
		build.VPACKSSDW(block[3], block[2], block[2])
		build.VPACKSSWB(block[2], block[0], block[0])
		build.VPERMD(block[0], unpack, block[0])
		build.VMOVUPS(block[0], dst.Offset(2))
		advance(src, 4*32)
		advance(dst, 2+32)
	})
	end()
}

// widenBytes emits the rest of a routine that scales groups of signed bytes.
func (t target) widenBytes(group int, nextScales func() []vec) {
	dst, src := pointer("dst"), pointer("src")
	repeat("next", integer("n"), group, func() {
		scales := nextScales()
		for i := range group / t.lanes {
			v := t.widen(blocks, src.Offset(i*t.lanes))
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
	t.begin("transpose")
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
