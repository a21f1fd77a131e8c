package main

import (
	"math"
	"math/bits"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// neonQuantiser is quantiser with quads. It leaves start8 zero.
func neonQuantiser() {
	a.Begin("quantiseNEON", quantiserParameters)
	dst, stride, src := a.Param("dst"), a.Param("stride"), a.Param("src")
	stride.Shift(bits.TrailingZeros(blockSize))
	smallest, limit, centres := a.Constant(0x1p-120), a.Constant(127), a.Vector()
	word := func(v int32) uint64 { return uint64(uint32(v)) }
	a.Literal(centres, word(-32)|word(-8)<<32, word(-16))
	x, top, scale, t, firstLane := a.Vectors(32/a.Lanes), a.Vector(), a.Vector(), a.Vector(), a.Vector()
	a.Literal(firstLane, math.MaxUint32, 0)
	a.Repeat("block", a.Param("n"), 1, func() {
		a.Load(src.At(0), x...)
		a.LargestMagnitude(top, x, t)
		a.UMAX(top, top, smallest)
		a.FDIV(t, limit, top)
		a.FDIV(scale, top, limit)
		for _, v := range x {
			a.FMUL(v, v, t)
			a.FCVTNS(v, v)
		}
		halves := a.LowBytes(x)
		a.Store(dst.At(0), halves...)

		for _, v := range halves {
			a.SADDLP8H(v, v)
			a.SADDLP4S(v, v)
			a.ADDP(v, v, v)
			a.ADDP(v, v, v)
		}
		first, last, whole := halves[0], halves[1], top
		a.ADD(whole, first, last)
		a.MUL(last, last, centres)
		a.StoreLow(dst.At(startLast), 4, last)
		a.SCVTF(t, whole)
		a.FMUL(t, t, scale)
		a.StoreLow(dst.At(blockScale), 4, scale)
		a.StoreLow(dst.At(blockSum), 4, t)
		a.BIT(whole, first, firstLane)
		a.MUL(whole, whole, centres)
		a.Store(dst.At(startFirst), whole)

		src.Advance(4 * 32)
		dst.Add(stride)
	})
	a.Return()
}
