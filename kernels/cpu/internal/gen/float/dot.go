package main

import (
	"fmt"
	"math/bits"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// dotRows is the number of weight rows in a dot kernel; their sums fill a 128-bit register.
const dotRows = 4

// dot writes the kernel for that many tokens. Every sum has one register and is folded in one
// order, so it does not depend on the number of tokens.
func dot(u unit, f format, tokens int) {
	begin(fmt.Sprintf("dot%s%sx%d", u.name, f.name, tokens),
		"(dst, x, bias *float32, w *byte, dstStride, xStride, cols, ahead, aheadStep int, add bool)")
	first, steps, stride, ahead, aheadStep := param("w"), param("cols"), b.GP64(), param("ahead"), param("aheadStep")
	b.ADDQ(first, ahead)
	b.IMUL3Q(operand.U8(f.bytes), steps, stride)
	b.SHRQ(operand.U8(bits.TrailingZeros(uint(u.lanes))), steps)
	sumRows(u, f, tokens, newStrided(first, stride, dotRows), steps, func() {
		for offset := 0; offset < dotRows*u.lanes*f.bytes; offset += line {
			b.PREFETCHT0(at(ahead, offset))
		}
		b.ADDQ(aheadStep, ahead)
	})

	bias := param("bias")
	total := func(token int) reg.VecPhysical { return vector(token*dotRows, reg.S128) }
	for token := range tokens {
		fold(u, token*dotRows)
		b.VADDPS(at(bias, 0), total(token), total(token))
	}
	dst := newStrided(param("dst"), param("dstStride"), tokens)
	skipUnlessAdd("store")
	for token := range tokens {
		b.VADDPS(dst.row(token), total(token), total(token))
	}
	b.Label("store")
	for token := range tokens {
		b.VMOVUPS(total(token), dst.row(token))
	}
	end()
}

// streams writes a kernel with dot's arithmetic for rows that lie far apart. It leaves the bias and
// dst to its caller.
func streams(u unit, f format, tokens int) {
	begin(fmt.Sprintf("streams%s%sx%d", u.name, f.name, tokens), streamsParameters)
	first, steps, gap, ahead, aheadStep := param("w"), param("cols"), param("gap"), param("ahead"), param("aheadStep")
	b.ADDQ(first, ahead)
	b.SHRQ(operand.U8(bits.TrailingZeros(uint(u.lanes))), steps)
	later := newStrided(ahead, gap, dotRows)
	sumRows(u, f, tokens, newStrided(first, gap, dotRows), steps, func() {
		for row := range dotRows {
			b.PREFETCHT0(later.row(row))
		}
		for _, base := range later.bases {
			b.ADDQ(aheadStep, base)
		}
	})
	sums := param("sums")
	for token := range tokens {
		fold(u, token*dotRows)
		b.VMOVUPS(vector(token*dotRows, reg.S128), at(sums, 4*dotRows*token))
	}
	end()
}

// sumRows leaves the products of token t and row r in the lanes of register t·dotRows + r.
func sumRows(u unit, f format, tokens int, w strided, steps reg.Register, prefetch func()) {
	sum := func(token, row int) reg.VecPhysical { return u.v(token*dotRows + row) }
	input := func(token int) reg.VecPhysical { return u.v(tokens*dotRows + token) }
	weight := u.v(tokens*dotRows + tokens)
	x := newStrided(param("x"), param("xStride"), tokens)
	for i := range tokens * dotRows {
		b.VXORPS(u.v(i), u.v(i), u.v(i))
	}
	repeat("step", steps, func() {
		prefetch()
		for token := range tokens {
			b.VMOVUPS(x.row(token), input(token))
		}
		for row := range dotRows {
			f.load(w.row(row), weight)
			for token := range tokens {
				b.VFMADD231PS(weight, input(token), sum(token, row))
			}
		}
		w.advance(u.lanes * f.bytes)
		x.advance(u.bytes())
	})
}

// fold leaves the totals of the four registers from first on in the low lanes of the first.
func fold(u unit, first int) {
	r0, r1, r2, r3 := u.v(first), u.v(first+1), u.v(first+2), u.v(first+3)
	spare := u.v(2*u.lanes - 1)
	interleave := func(low, high func(...operand.Op), left, right reg.VecPhysical) {
		high(right, left, spare)
		low(right, left, left)
		b.VADDPS(spare, left, left)
	}
	interleave(b.VUNPCKLPS, b.VUNPCKHPS, r0, r1)
	interleave(b.VUNPCKLPS, b.VUNPCKHPS, r2, r3)
	interleave(b.VUNPCKLPD, b.VUNPCKHPD, r0, r2)
	if u == avx512 {
		b.VEXTRACTF32X8(operand.U8(1), r0, r1.AsY())
		b.VADDPS(r1.AsY(), r0.AsY(), r0.AsY())
		b.VEXTRACTF32X4(operand.U8(1), r0.AsY(), r1.AsX())
	} else {
		b.VEXTRACTF128(operand.U8(1), r0, r1.AsX())
	}
	b.VADDPS(r1.AsX(), r0.AsX(), r0.AsX())
}

func skipUnlessAdd(label string) {
	add := b.Load(b.Param("add"), b.GP8())
	b.TESTB(add, add)
	b.JZ(operand.LabelRef(label))
}
