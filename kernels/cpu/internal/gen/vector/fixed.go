package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The ranges of fixed point, which package vector explains.
const (
	columnLength = 32700
	rowRange     = 8000
	// tiny starts each sum of squares and each maximum, so that none is 0 or subnormal.
	tiny = 1e-30
)

// fixed writes the routines of 16-bit fixed point, which need AVX-512 with VNNI.
func (t target) fixed() {
	order := build.GLOBL("interleave", build.RODATA|build.NOPTR)
	for lane := range t.lanes {
		build.DATA(4*lane, operand.U32(2*lane|(2*t.lanes+2*lane)<<16))
	}
	p := packer{t, order}
	p.packColumns()
	p.packRows()
	p.softmax()
	for vectors := 1; vectors <= tileVectors; vectors++ {
		t.fixedTile(vectors)
	}
}

// packer emits the rounding of floats to pairs of int16s.
type packer struct {
	target
	order operand.Mem // for VPERMT2W: the low half of each lane of two vectors, in turn
}

// pairs loads constants, and returns a function that stores first·f and second·g as pairs. Adding
// 1.5·2²³ to a float rounds it, and leaves the integer in its low bits.
func (p packer) pairs() func(dst, first, second operand.Mem, f, g vec) {
	order, magic := p.load(p.order), p.constant(0x1.8p23)
	return func(dst, first, second operand.Mem, f, g vec) {
		a, b := p.load(first), p.load(second)
		build.VFMADD213PS(magic, f, a)
		build.VFMADD213PS(magic, g, b)
		build.VPERMT2W(b, order, a)
		build.VMOVUPS(a, dst)
	}
}

// packVector emits the packing of one vector's columns, given their sums of squares.
func (p packer) packVector(src operand.Mem, pitch, rows reg.Register, squares vec) {
	dst, factor, pack := pointer("dst"), p.vec(), p.pairs()
	build.VSQRTPS(squares, squares)
	build.VDIVPS(squares, p.constant(columnLength), factor)
	build.VMULPS(p.constant(1.0/columnLength), squares, squares)
	build.VMOVUPS(squares, pointer("units"))
	repeat("pack", rows, 2, func() {
		pack(dst, src, src.Idx(pitch, 1), factor, factor)
		build.LEAQ(src.Idx(pitch, 2), src.Base)
		build.ADDQ(pitch, dst.Base)
	})
}

func (p packer) packColumns() {
	p.begin("packColumns")
	src, pitch, sums := pointer("src"), integer("pitch"), []vec{p.constant(tiny), p.constant(tiny)}
	repeat("square", integer("rows"), len(sums), func() {
		for _, sum := range sums {
			v := p.load(src)
			build.VFMADD231PS(v, v, sum)
			build.ADDQ(pitch, src.Base)
		}
	})
	build.VADDPS(sums[1], sums[0], sums[0])
	p.packVector(pointer("src"), pitch, integer("rows"), sums[0])
	end()
}

func (p packer) packRows() {
	p.begin("packRows")
	dst, src, units, pack := pointer("dst"), pointer("src"), pointer("units"), p.pairs()
	least, top, step := p.constant(tiny), p.constant(rowRange), p.constant(1.0/rowRange)
	const largerMagnitude = operand.U8(0xb) // VRANGEPS gives it without its sign
	n := integer("n")
	repeat("pair", integer("rows"), 2, func() {
		factors, at := p.vecs(2), operand.Mem{Base: build.GP64()}
		build.VMOVAPS(least, factors[0])
		build.VMOVAPS(least, factors[1])
		build.MOVQ(src.Base, at.Base)
		repeat("measure", integer("n"), p.lanes, func() {
			build.VRANGEPS(largerMagnitude, at, factors[0], factors[0])
			build.VRANGEPS(largerMagnitude, at.Idx(n, 4), factors[1], factors[1])
			advance(at, p.bytes())
		})
		for i, v := range factors {
			p.fold(v, build.VMAXPS)
			unit := build.XMM()
			build.VMULSS(step.AsX(), v.AsX(), unit)
			build.VMOVSS(unit, units.Offset(4*i))
			build.VDIVSS(v.AsX(), top.AsX(), v.AsX())
			build.VBROADCASTSS(v.AsX(), v)
		}
		repeat("pack", integer("n"), p.lanes, func() {
			pack(dst, src, src.Idx(n, 4), factors[0], factors[1])
			advance(src, p.bytes())
			advance(dst, p.bytes())
		})
		build.LEAQ(src.Idx(n, 4), src.Base)
		advance(units, 8)
	})
	end()
}

func (p packer) softmax() {
	p.begin("packSoftmax")
	rowUnits, squares := pointer("rowUnits"), p.constant(tiny)
	// Lower weights are 0, so that no product with a unit is subnormal.
	after := p.softmaxStep(-60, func(weight vec) {
		build.VMULPS_BCST(rowUnits, weight, weight)
		build.VFMADD231PS(weight, weight, squares)
		advance(rowUnits, 4)
	})
	build.VMOVUPS(p.constant(0), after) // the twin of an odd last key
	pitch := build.GP64()
	build.MOVQ(operand.I32(p.pitch()), pitch)
	p.packVector(pointer("scores"), pitch, integer("keys"), squares)
	end()
}

func (t target) fixedTile(vectors int) {
	t.beginAs(fmt.Sprint("fixedTile", vectors), "fixedTile")
	dst, a, units, rowUnits, fade := pointer("dst"), pointer("a"), pointer("units"), pointer("rowUnits"), pointer("fade")
	block := t.newBlock(dst, vectors)
	repeat("block", integer("rows"), block.rows, func() {
		block.zero()
		block.accumulate(a, build.VPDPWSSD)
		for v := range vectors {
			unit := t.load(units.Offset(v * t.bytes()))
			block.eachRow(v, func(_ int, sum vec, _ operand.Mem) {
				build.VCVTDQ2PS(sum, sum)
				build.VMULPS(unit, sum, sum)
			})
		}
		build.TESTQ(fade.Base, fade.Base)
		build.JZ(operand.LabelRef("rows"))
		for v := range vectors {
			factor := t.load(fade.Offset(v * t.bytes()))
			block.eachRow(v, func(_ int, sum vec, old operand.Mem) { build.VFMADD231PS(old, factor, sum) })
		}
		build.JMP(operand.LabelRef("store"))
		build.Label("rows")
		for v := range vectors {
			block.eachRow(v, func(row int, sum vec, _ operand.Mem) { build.VMULPS_BCST(rowUnits.Offset(4*row), sum, sum) })
		}
		advance(rowUnits, 4*block.rows)
		build.Label("store")
		block.store()
		advance(a, 4*block.rows)
	})
	end()
}
