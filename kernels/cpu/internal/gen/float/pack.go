package main

import (
	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// packWeights writes the kernel that widens and transposes one register's worth of weight rows.
func packWeights(u unit, f format) {
	begin("pack"+u.name+f.name, packParameters)
	panel := param("panel")
	w := newStrided(param("w"), param("stride"), u.lanes)
	repeat("line", param("lines"), func() {
		for range lineSteps / u.lanes {
			for row := range u.lanes {
				f.load(w.row(row), u.v(row))
			}
			for step, r := range transpose(u) {
				b.VMOVAPS(u.v(r), at(panel, 2*step*u.bytes()))
			}
			w.advance(u.lanes * f.bytes)
			advance(panel, 2*u.lanes*u.bytes())
		}
	})
	end()
}

// transpose turns the square in the first half of the registers, and returns the register that
// holds each column. Each stage shuffles pairs of rows into the other half of the registers.
func transpose(u unit) []int {
	from, to := 0, u.lanes
	stage := func(distance int, low, high func(...operand.Op)) {
		for i := range u.lanes {
			if i&distance == 0 {
				low(u.v(from+i+distance), u.v(from+i), u.v(to+i))
				high(u.v(from+i+distance), u.v(from+i), u.v(to+i+distance))
			}
		}
		from, to = to, from
	}
	blocks := func(selector operand.U8) func(...operand.Op) {
		return func(ops ...operand.Op) {
			if u == avx512 {
				b.VSHUFF32X4(selector, ops[0], ops[1], ops[2])
			} else {
				b.VPERM2F128(selector, ops[0], ops[1], ops[2])
			}
		}
	}
	stage(1, b.VUNPCKLPS, b.VUNPCKHPS)
	stage(2, b.VUNPCKLPD, b.VUNPCKHPD)
	if u == avx512 {
		stage(4, blocks(0x88), blocks(0xdd))
		stage(8, blocks(0x88), blocks(0xdd))
	} else {
		stage(4, blocks(0x20), blocks(0x31))
	}
	// The first two stages leave the two low bits of a column's number swapped.
	columns := make([]int, u.lanes)
	for i := range columns {
		columns[i] = from + i&^3 + i&1<<1 + i&2>>1
	}
	return columns
}

// packToken writes the kernel that spreads a token over the blocks of its tile.
func packToken(u unit) {
	begin("packToken"+u.name, packTokenParameters)
	dst, x := param("dst"), param("x")
	repeat("line", param("lines"), func() {
		for offset := 0; offset < line; offset += u.bytes() {
			b.VMOVUPS(at(x, offset), u.v(0))
			b.VMOVAPS(u.v(0), at(dst, offset))
		}
		advance(x, line)
		advance(dst, u.tileTokens*line)
	})
	end()
}

// packTokenPairs is packToken with rounding to bfloat16.
func packTokenPairs() {
	u := avx512
	begin("packTokenPairs", packTokenParameters)
	dst, x := param("dst"), param("x")
	repeat("line", param("lines"), func() {
		b.VMOVUPS(at(x, 0), u.v(0))
		b.VMOVUPS(at(x, line), u.v(1))
		vcvtne2ps2bf16(0, 1, 0)
		b.VMOVAPS(u.v(0), at(dst, 0))
		advance(x, 2*line)
		advance(dst, u.tileTokens*line)
	})
	end()
}
