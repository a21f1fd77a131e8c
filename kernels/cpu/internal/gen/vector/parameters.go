package main

// parameters has those of each kind of routine, as package vector declares them.
var parameters = map[string]string{
	"stream":       "(dst, src *byte, n int)",
	"widen":        "(dst *float32, src *byte, n int)",
	"narrow":       "(dst *byte, src *float32, n int)",
	"widenRows":    "(dst *float32, src *byte, scales *float32, n int)",
	"widenBlocks":  "(dst *float32, src *byte, scales *float32, n int)",
	"encodeBlocks": "(dst *byte, src *float32, n int)",
	"transpose":    "(dst *float32, dstStride int, src *float32, srcStride, n int)",
	"sum":          "(x *float32, n int) float32",
	"max":          "(x *float32, n int) float32",
	"squares":      "(x *float32, n int, mean float32) float32",
	"find":         "(x *float32, n int, least float32) int",
	"add":          "(dst, x *float32, n int)",
	"scale":        "(dst, x *float32, n int, factor float32)",
	"normalize":    "(dst, x, gain *float32, n int, mean, factor float32)",
	"rotate":       "(dst, x, angles *float32, n, half int, factor float32)",
	"exp2":         "(dst, x *float32, n int, shift, factor float32) float32",
	"gate":         "(dst, gate, up *float32, n int)",
	"gelu":         "(x *float32, n int)",
	"exactGELU":    "(x *float32, n int)",
	"mask":         "(scores *float32, keys int, visible *float32)",
	"softmax":      "(scores *float32, keys int, top, total, fade *float32)",
	"packColumns":  "(dst *int32, src *float32, pitch, rows int, units *float32)",
	"packRows":     "(dst *int32, src *float32, rows, n int, units *float32)",
	"packSoftmax":  "(scores *float32, keys int, top, total, fade, rowUnits *float32, dst *int32, units *float32)",
	"prefetch":     "(memory *byte, n int)",
	"claim":        "(memory *byte, n int)",
	"tile":         "(dst, a *float32, aStride int, b *float32, rows, depth int, fade *float32, ahead *byte, step int)",
	"fixedTile": "(dst *float32, a *int32, aStride int, b *int32, rows, depth int, " +
		"units, rowUnits, fade *float32, ahead *byte, step int)",
	"combine": "(dst *float32, dstStride int, a *float32, aStride int, b *byte, bStride, depth int, ahead *byte, step int, " +
		"scales *float32, scaleStride int)",
}
