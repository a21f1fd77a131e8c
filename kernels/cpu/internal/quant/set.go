package quant

import "github.com/divkv/divkv/kernels"

//go:generate go run -C ../gen ./quant -pkg quant -out ../quant/kernels_amd64.s -stubs ../quant/kernels_amd64.go

// maxWidth is the most rows that any instruction set has in a panel.
const maxWidth = 32

// kernel multiplies a tile of rows by consecutive panels of groups groups each, and sets or adds to
// dst, whose rows are stride floats apart. bias may be nil. Every sum takes its blocks in order.
//
// It prefetches from ahead bytes past w on, and moves that point by step for each line it reads.
type kernel func(dst *float32, stride int, x *byte, rows int, w *byte, panels, groups int, bias *float32, add bool, ahead, step int)

// packer does what format.pack does, for every block of packerRows rows, which become the panel's
// rows from row on.
type packer func(panel, src *byte, groups, width, row int, flip uint32)

const packerRows = 8

// instructionSet is the code for one isa.Level, and the layout that it reads.
type instructionSet struct {
	width    int
	flip     uint32
	paired   bool
	quantise func(dst *byte, stride int, src *float32, n int)
	kernels  map[kernels.DType]kernel
	streams  map[kernels.DType]streamKernel // nil if the set has none
	packers  map[kernels.DType]packer
	splits   *splitSet // nil if the set has none
}

var portable = instructionSet{width: 1, quantise: quantisePortable}
