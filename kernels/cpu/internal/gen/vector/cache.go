package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (t target) prefetches() {
	memory := operand.Mem{Base: reg.RAX}
	routine := func(name string, hint func()) {
		t.begin(name)
		build.Load(build.Param("memory"), memory.Base)
		repeat("next", integer("n"), 64, func() {
			hint()
			advance(memory, 64)
		})
		build.RET()
	}
	routine("prefetch", func() { build.PREFETCHT0(memory) })
	routine("claim", func() {
		build.Comment("PREFETCHW (AX), which the assembler lacks")
		for _, b := range []operand.U8{0x0f, 0x0d, 0x08} {
			build.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{b}})
		}
	})
}

// stream copies whole cache lines past the caches.
func (t target) stream() {
	t.begin("stream")
	dst, src := pointer("dst"), pointer("src")
	repeat("next", integer("n"), 64, func() {
		build.PREFETCHT0(src.Offset(4096))
		for offset := 0; offset < 64; offset += t.bytes() {
			build.VMOVNTPS(t.load(src.Offset(offset)), dst.Offset(offset))
		}
		advance(src, 64)
		advance(dst, 64)
	})
	build.SFENCE()
	end()
}
