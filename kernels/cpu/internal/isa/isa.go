// Package isa names the instruction sets that the CPU kernels are written for, and finds those that
// this processor has.
package isa

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Level is an instruction set. Each includes the ones before it.
type Level uint8

// The levels.
const (
	Portable Level = iota // plain Go
	AVX2                  // with FMA and F16C
	AVX512                // F, BW, DQ and VL
	VNNI                  // AVX-512 with its 8-bit dot product
	BF16                  // and with its bfloat16 dot product
)

var names = [...]string{"portable", "avx2", "avx512", "avx512-vnni", "avx512-bf16"}

func (l Level) String() string { return names[l] }

// All returns every level, whether or not this processor has it.
func All() []Level { return []Level{Portable, AVX2, AVX512, VNNI, BF16} }

// Best returns the highest level that this processor and operating system support.
func Best() Level {
	x := &cpu.X86
	switch {
	// x/sys does not report F16C, which every processor with AVX2 and FMA has.
	case runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA:
		return Portable
	case !x.HasAVX512F || !x.HasAVX512BW || !x.HasAVX512DQ || !x.HasAVX512VL:
		return AVX2
	case !x.HasAVX512VNNI:
		return AVX512
	case !x.HasAVX512BF16:
		return VNNI
	}
	return BF16
}
