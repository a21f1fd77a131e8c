// Package isa names the instruction sets that the CPU kernels are written for, and finds those that
// this processor has.
package isa

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Level is an instruction set. Each includes the ones of its architecture that come before it.
type Level uint8

// The levels.
const (
	Portable Level = iota // plain Go

	AVX2   // with FMA and F16C
	AVX512 // F, BW, DQ and VL
	VNNI   // AVX-512 with its 8-bit dot product
	BF16   // and with its bfloat16 dot product

	NEON     // which every ARM64 processor has
	NEONDot  // with the 8-bit dot product
	NEONI8MM // and with the 8-bit matrix product
	NEONBF16 // and with the bfloat16 matrix product
)

var names = [...]string{"portable", "avx2", "avx512", "avx512-vnni", "avx512-bf16", "neon", "neon-dot", "neon-i8mm", "neon-bf16"}

func (l Level) String() string { return names[l] }

// Of returns every level of an architecture, as GOARCH names it.
func Of(architecture string) []Level {
	switch architecture {
	case "amd64":
		return []Level{Portable, AVX2, AVX512, VNNI, BF16}
	case "arm64":
		return []Level{Portable, NEON, NEONDot, NEONI8MM, NEONBF16}
	}
	return []Level{Portable}
}

// All returns every level of this architecture, whether or not this processor has it.
func All() []Level { return Of(runtime.GOARCH) }

// Best returns the highest level that this processor and operating system support.
func Best() Level {
	switch runtime.GOARCH {
	case "amd64":
		return bestX86()
	case "arm64":
		return bestARM()
	}
	return Portable
}

// Fastest is Best, except on Apple's cores. Their matrix instructions do no more in a cycle than dot
// products do for 8 bits, and less than float32 does for bfloat16.
func Fastest() Level {
	if runtime.GOARCH == "arm64" && madeByApple() {
		return min(Best(), NEONDot)
	}
	return Best()
}

func bestX86() Level {
	x := &cpu.X86
	switch {
	// x/sys does not report F16C, which every processor with AVX2 and FMA has.
	case !x.HasAVX2 || !x.HasFMA:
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

func bestARM() Level {
	switch {
	case !cpu.ARM64.HasASIMDDP:
		return NEON
	case !cpu.ARM64.HasI8MM:
		return NEONDot
	case !hasARMBF16(): // which x/sys does not report
		return NEONI8MM
	}
	return NEONBF16
}
