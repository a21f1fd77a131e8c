package float

import "github.com/divkv/divkv/kernels"

//go:generate go run -C ../gen ./float -pkg float -out ../float/kernels_amd64.s -stubs ../float/kernels_amd64.go

// Strides in the kernels are in bytes. A count is at least one. Whatever is called ahead is only
// prefetched, and need not be valid memory.
type (
	// dotKernel sets dotRows outputs of each of its tokens to bias + x·w, or adds that to them. It
	// uses whole registers only, and leaves out the last cols%lanes columns. For each register it
	// prefetches from w+ahead on, and moves on by aheadStep.
	dotKernel func(dst, x, bias *float32, w *byte, dstStride, xStride, cols, ahead, aheadStep int, add bool)
	// streamKernel sets dotRows sums for each of its tokens to x·w, for rows of weights that lie gap
	// bytes apart. It uses registers as a dotKernel does, and prefetches ahead of each row.
	streamKernel func(sums, x *float32, w *byte, gap, xStride, cols, ahead, aheadStep int)
	// tileKernel is like dotKernel, for a tile of packed tokens and a panel of packed weights. In
	// each of a line's lineTurns turns it prefetches aheadRegisters registers' worth from ahead on,
	// and moves on by aheadStep.
	tileKernel func(dst, x, bias, panel *float32, ahead *byte, dstStride, tokens, lines, aheadStep int, add bool)
	// weightPacker fills half of a panel from lanes rows of weights.
	weightPacker func(panel *float32, w *byte, stride, lines int)
	// tokenPacker fills one token's lines of a tile.
	tokenPacker func(dst, x *float32, lines int)
)

const (
	dotRows        = 4 // weight rows that a dotKernel reads
	lineTurns      = 4
	aheadRegisters = 4
)

// simd is the assembly of one level.
type simd struct {
	lanes      int // float32s in a register; a panel is two registers wide
	tileTokens int
	types      [kernels.BF16 + 1]typeKernels
	// read loads dotRows rows of stride bytes, a multiple of 64.
	read func(w *byte, stride, ahead int)
	// peak does 2·tileTokens multiply-adds of registers in each step, on some of 64 values.
	peak func(values *float32, steps int)
}

// typeKernels is the assembly for one type of weight.
type typeKernels struct {
	// A level has one of these two: kernels for one token, two tokens and so on.
	dot     []dotKernel
	streams []streamKernel
	pack    weightPacker
	form    *form
}

// form is what the 32-bit words of panels and tiles hold: a float32, or two bfloat16s.
type form struct {
	lineValues int // values in a cache line
	pack       tokenPacker
	tile       [3]tileKernel // for a third of tileTokens, two thirds and all
}

// noBias stands in for a missing bias in a dotKernel.
var noBias [dotRows]float32
