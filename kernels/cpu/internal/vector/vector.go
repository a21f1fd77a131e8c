// Package vector is loops over float32s, each in portable Go, AVX2, AVX-512 and NEON. It knows
// nothing of pages, plans or threads.
//
// Assembly takes the whole vectors at the start of a slice and Go takes the rest, so a result may
// depend on an element's index modulo Grain, but never on its address.
package vector

import (
	"unsafe"

	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

//go:generate go run -C ../gen ./vector -pkg vector -out ../vector/routines_amd64.s -stubs ../vector/routines_amd64.go

// Grain is a multiple of the length of every Unit's vectors.
const Grain = 16

// Unit runs the loops with one instruction set.
type Unit struct {
	lanes    int
	tileRows int
	asm      *routines // nil for portable Go
	fixed    *Fixed
}

// routines is the assembly for one vector length. Each n is a positive multiple of that length, and
// each stride is in bytes.
type routines struct {
	sum, max  func(x *float32, n int) float32
	squares   func(x *float32, n int, mean float32) float32
	find      func(x *float32, n int, least float32) int // may stop short, within the vector that has the element
	add       func(dst, x *float32, n int)
	scale     func(dst, x *float32, n int, factor float32)
	normalize func(dst, x, gain *float32, n int, mean, factor float32)
	rotate    func(dst, x, angles *float32, n, half int, factor float32)
	exp2      func(dst, x *float32, n int, shift, factor float32) float32
	gate      func(dst, gate, up *float32, n int)
	gelu      func(x *float32, n int)
	exactGELU func(x *float32, n int)

	widen           func(dst *float32, src *byte, n int)
	narrow          func(dst *byte, src *float32, n int)
	widenRows       func(dst *float32, src *byte, scales *float32, n int)
	widenBlocks     func(dst *float32, src *byte, scales *float32, n int)
	encodeBlocks    func(dst *byte, src *float32, n int)
	stream          func(dst, src *byte, n int)
	prefetch, claim func(memory *byte, n int)
	transpose       func(dst *float32, dstStride int, src *float32, srcStride, n int)

	tile    [TileVectors]tileRoutine
	mask    func(scores *float32, keys int, visible *float32)
	softmax func(scores *float32, keys int, top, total, fade *float32)

	// combine is indexed by the Form of the rows, by whether a call takes one vector of columns or
	// four, and by the number of outputs less one.
	combine [forms][2][]combineRoutine
}

type (
	tileRoutine    = func(dst, a *float32, aStride int, b *float32, rows, depth int, fade *float32, ahead *byte, step int)
	combineRoutine = func(dst *float32, dstStride int, a *float32, aStride int, b *byte, bStride, depth int,
		ahead *byte, step int, scales *float32, scaleStride int)
)

// New returns the Unit for a level that this processor has.
func New(level isa.Level) Unit {
	if u := assembly(level); u.asm != nil {
		return u
	}
	return Unit{lanes: 4, tileRows: 2}
}

// Lanes returns the length of a vector.
func (u Unit) Lanes() int { return u.lanes }

// Portable reports whether the Unit has no assembly.
func (u Unit) Portable() bool { return u.asm == nil }

// whole returns how many of n elements assembly takes.
func (u Unit) whole(n int) int {
	if u.asm == nil {
		return 0
	}
	return n &^ (u.lanes - 1)
}

// Make returns n zeros that start a cache line and share none with other memory.
func Make(n int) []float32 {
	const line = 16
	all := make([]float32, n+2*line)
	skip := int(-uintptr(unsafe.Pointer(&all[0])) / 4 % line)
	return all[skip : skip+n : skip+n]
}
