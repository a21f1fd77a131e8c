package main

import (
	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
)

// The Go assembler lacks AVX512_BF16. Operands are numbers of 512-bit registers, in Go's order.

// vdpbf16ps adds to each float32 of sum the two products of the bfloat16s that x and y hold there.
func vdpbf16ps(x, y, sum int) { evex(0b10, 0x52, x, y, sum) }

// vcvtne2ps2bf16 rounds low and high to bfloat16, into the two halves of dst.
func vcvtne2ps2bf16(low, high, dst int) { evex(0b11, 0x72, low, high, dst) }

// evex emits EVEX.512.pp.0F38.W0 opcode /r on three registers, unmasked. pp is 2 for the prefix F3
// and 3 for F2. The EVEX prefix holds register bits inverted.
func evex(pp, opcode, rm, vvvv, r int) {
	not := func(register, bit int) int { return ^register >> bit & 1 }
	p0 := not(r, 3)<<7 | not(rm, 4)<<6 | not(rm, 3)<<5 | not(r, 4)<<4 | 0b10
	p1 := ^vvvv&15<<3 | 1<<2 | pp
	p2 := 0b10<<5 | not(vvvv, 4)<<3
	modRM := 0b11<<6 | r&7<<3 | rm&7
	b.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(0x62 | p0<<8 | p1<<16 | p2<<24)}})
	b.Instruction(&ir.Instruction{Opcode: "WORD", Operands: []operand.Op{operand.U16(opcode | modRM<<8)}})
}
