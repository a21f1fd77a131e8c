package float

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// simdFor returns nil for the portable level. A register is two of NEON's vectors.
func simdFor(level isa.Level) *simd {
	if level < isa.NEON {
		return nil
	}
	wide := &form{line, packTokenNEON, [...]tileKernel{tileNEONx2, tileNEONx4, tileNEONx6}}
	s := &simd{lanes: 8, tileTokens: 6, read: readNEON, peak: peakNEON}
	s.types[kernels.F32] = typeKernels{form: wide, pack: packNEONF32, streams: []streamKernel{
		streamsNEONF32x1, streamsNEONF32x2, streamsNEONF32x3,
	}}
	s.types[kernels.F16] = typeKernels{form: wide, pack: packNEONF16, streams: []streamKernel{
		streamsNEONF16x1, streamsNEONF16x2, streamsNEONF16x3,
	}}
	s.types[kernels.BF16] = typeKernels{form: wide, pack: packNEONBF16, streams: []streamKernel{
		streamsNEONBF16x1, streamsNEONBF16x2, streamsNEONBF16x3,
	}}
	if level >= isa.NEONBF16 {
		t := &s.types[kernels.BF16]
		t.form, t.pack = &form{2 * line, packTokenPairs, [...]tileKernel{tilePairsx2, tilePairsx4, tilePairsx6}}, packPairs
	}
	return s
}
