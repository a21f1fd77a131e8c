// Command float writes the assembly of package float, whose simd.go says what each kernel does.
package main

import (
	"github.com/mmcloughlin/avo/build"
)

// The parameters of the kernels that both architectures have.
const (
	streamsParameters   = "(sums, x *float32, w *byte, gap, xStride, cols, ahead, aheadStep int)"
	tileParameters      = "(dst, x, bias, panel *float32, ahead *byte, dstStride, tokens, lines, aheadStep int, add bool)"
	packParameters      = "(panel *float32, w *byte, stride, lines int)"
	packTokenParameters = "(dst, x *float32, lines int)"
	readParameters      = "(w *byte, stride, ahead int)"
	peakParameters      = "(values *float32, steps int)"
)

func main() {
	for _, u := range []unit{avx2, avx512} {
		for _, f := range []format{f32, f16, bf16} {
			for tokens := 1; tokens <= u.dotTokens; tokens++ {
				if u == avx2 {
					streams(u, f, tokens)
				} else {
					dot(u, f, tokens)
				}
			}
			packWeights(u, f)
		}
		packToken(u)
		for third := 1; third <= 3; third++ {
			tile(u, third*u.tileTokens/3, false)
		}
		read(u)
		peak(u)
	}
	packTokenPairs()
	for third := 1; third <= 3; third++ {
		tile(avx512, third*avx512.tileTokens/3, true)
	}
	build.Generate()
	generateNEON()
}
