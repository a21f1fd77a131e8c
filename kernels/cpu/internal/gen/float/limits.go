package main

import (
	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// streamDistance is package float's.
const streamDistance = 768

// read writes the kernel that loads four rows side by side, as dot or streams does, and computes nothing.
func read(u unit) {
	begin("read"+u.name, readParameters)
	first, stride, ahead, lines := param("w"), param("stride"), param("ahead"), param("stride")
	b.ADDQ(first, ahead)
	b.SHRQ(operand.U8(6), lines)
	w := newStrided(first, stride, dotRows)
	repeat("line", lines, func() {
		for row := range dotRows {
			if u == avx2 {
				b.PREFETCHT0(w.row(row).Offset(streamDistance))
			} else {
				b.PREFETCHT0(at(ahead, row*line))
			}
			for offset := 0; offset < line; offset += u.bytes() {
				b.VMOVUPS(w.row(row).Offset(offset), u.v(row))
			}
		}
		advance(ahead, dotRows*line)
		w.advance(line)
	})
	end()
}

// peak writes the kernel that does a tile's multiply-adds with no loads but the first.
func peak(u unit) {
	begin("peak"+u.name, peakParameters)
	sums, values := 2*u.tileTokens, param("values")
	for i := range sums + 2 {
		b.VMOVUPS(at(values, 4*i), u.v(i))
	}
	repeat("step", param("steps"), func() {
		for i := range sums {
			b.VFMADD231PS(u.v(sums), u.v(sums+1), u.v(i))
		}
	})
	end()
}
