package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// lead is how many bytes before their use activations are prefetched.
const lead = 2048

const quantiserParameters = "(dst *byte, stride int, src *float32, n int)"

// quantiser writes quantisePortable in AVX2, which also fills in the starts. With quads a start is
// one int32. Without, it is two int16s, for the first two and the last two columns of every quad.
func quantiser(name string, quads bool) {
	order := table(name+"Order", 0, 4, 1, 5, 2, 6, 3, 7)
	centres := table(name+"Centres", minus(32), minus(8), minus(16), minus(128), minus(32), 0, 0, 0)

	TEXT(name, NOSPLIT, "func"+quantiserParameters)
	Pragma("noescape")
	dst, stride := Mem{Base: Load(Param("dst"), GP64())}, Load(Param("stride"), GP64())
	src, n := Mem{Base: Load(Param("src"), GP64())}, Load(Param("n"), GP64())
	IMUL3Q(U32(blockSize), stride, stride)
	magnitude, limit, permutation, ones := vector(splat(1<<31-1)), vector(splat(math.Float32bits(127))), vector(order),
		vector(splat(0x01010101))

	Label("block")
	PREFETCHT0(src.Offset(lead))
	PREFETCHT0(src.Offset(lead + cacheLine))
	Comment("Magnitudes are compared as integers, so that a NaN wins.")
	top, t := vector(splat(math.Float32bits(0x1p-120))), YMM()
	var x [4]reg.VecVirtual
	for i := range x {
		x[i] = vector(src.Offset(32 * i))
		VPAND(magnitude, x[i], t)
		VPMAXSD(t, top, top)
	}
	VPERM2I128(U8(1), top, top, t)
	VPMAXSD(t, top, top)
	for _, swap := range []U8{0x4e, 0xb1} {
		VPSHUFD(swap, top, t)
		VPMAXSD(t, top, top)
	}
	VDIVPS(top, limit, t)
	scale := XMM()
	VMULSS(splat(math.Float32bits(1.0/127)), top.AsX(), scale)
	for _, v := range x {
		VMULPS(t, v, v)
		VCVTPS2DQ(v, v)
	}
	levels := x[0]
	VPACKSSDW(x[1], x[0], x[0])
	VPACKSSDW(x[3], x[2], x[2])
	VPACKSSWB(x[2], x[0], levels)
	VPERMD(levels, permutation, levels)
	VMOVDQU(levels, dst)

	Comment("Sum the pairs of each half of the block, and of the whole.")
	halves, whole := YMM(), YMM()
	VPMADDUBSW(levels, ones, halves)
	for _, swap := range []U8{0x4e, 0xb1} {
		VPSHUFD(swap, halves, t)
		VPADDW(t, halves, halves)
	}
	VPERM2I128(U8(1), halves, halves, t)
	VPADDW(t, halves, whole)
	VPBLENDD(U8(0b00010001), halves, whole, t)
	if quads {
		VPMADDWD(centres, t, t)
	} else {
		VPMULLW(centres, t, t)
	}
	VMOVDQU(t, dst.Offset(startFirst))
	sum := whole.AsX()
	VPMADDWD(splat(0x00010001), sum, sum)
	VCVTDQ2PS(sum, sum)
	VMULSS(scale, sum, sum)
	VMOVSS(scale, dst.Offset(blockScale))
	VMOVSS(sum, dst.Offset(blockSum))

	ADDQ(U32(4*32), src.Base)
	ADDQ(stride, dst.Base)
	DECQ(n)
	JNZ(LabelRef("block"))
	VZEROUPPER()
	RET()
}

func vector(m Mem) reg.VecVirtual {
	v := YMM()
	VMOVDQU(m, v)
	return v
}

// minus returns two int16s of -v.
func minus(v int16) uint32 { return uint32(uint16(-v)) * 0x00010001 }

func table(name string, values ...uint32) Mem {
	m := GLOBL(name, RODATA|NOPTR)
	for i, v := range values {
		DATA(4*i, U32(v))
	}
	return m
}
