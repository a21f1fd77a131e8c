package float

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// simdFor returns nil for the portable level.
func simdFor(level isa.Level) *simd {
	switch {
	case level >= isa.BF16:
		s := newAVX512()
		t := &s.types[kernels.BF16]
		t.form = &form{2 * line, packTokenPairs, [...]tileKernel{tilePairsx4, tilePairsx8, tilePairsx12}}
		t.pack = packAVX512F32 // a pair moves as one word
		return s
	case level >= isa.AVX512:
		return newAVX512()
	case level >= isa.AVX2:
		return newAVX2()
	}
	return nil
}

func newAVX2() *simd {
	wide := &form{line, packTokenAVX2, [...]tileKernel{tileAVX2x2, tileAVX2x4, tileAVX2x6}}
	s := &simd{lanes: 8, tileTokens: 6, read: readAVX2, peak: peakAVX2}
	s.types[kernels.F32] = typeKernels{form: wide, pack: packAVX2F32, streams: []streamKernel{
		streamsAVX2F32x1, streamsAVX2F32x2, streamsAVX2F32x3,
	}}
	s.types[kernels.F16] = typeKernels{form: wide, pack: packAVX2F16, streams: []streamKernel{
		streamsAVX2F16x1, streamsAVX2F16x2, streamsAVX2F16x3,
	}}
	s.types[kernels.BF16] = typeKernels{form: wide, pack: packAVX2BF16, streams: []streamKernel{
		streamsAVX2BF16x1, streamsAVX2BF16x2, streamsAVX2BF16x3,
	}}
	return s
}

func newAVX512() *simd {
	wide := &form{line, packTokenAVX512, [...]tileKernel{tileAVX512x4, tileAVX512x8, tileAVX512x12}}
	s := &simd{lanes: 16, tileTokens: 12, read: readAVX512, peak: peakAVX512}
	s.types[kernels.F32] = typeKernels{form: wide, pack: packAVX512F32, dot: []dotKernel{
		dotAVX512F32x1, dotAVX512F32x2, dotAVX512F32x3, dotAVX512F32x4, dotAVX512F32x5, dotAVX512F32x6,
	}}
	s.types[kernels.F16] = typeKernels{form: wide, pack: packAVX512F16, dot: []dotKernel{
		dotAVX512F16x1, dotAVX512F16x2, dotAVX512F16x3, dotAVX512F16x4, dotAVX512F16x5, dotAVX512F16x6,
	}}
	s.types[kernels.BF16] = typeKernels{form: wide, pack: packAVX512BF16, dot: []dotKernel{
		dotAVX512BF16x1, dotAVX512BF16x2, dotAVX512BF16x3, dotAVX512BF16x4, dotAVX512BF16x5, dotAVX512BF16x6,
	}}
	return s
}
