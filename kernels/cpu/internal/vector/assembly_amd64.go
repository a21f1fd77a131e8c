package vector

import "github.com/divkv/divkv/kernels/cpu/internal/isa"

func assembly(level isa.Level) Unit {
	switch {
	case level >= isa.VNNI:
		return Unit{lanes: 16, tileRows: 8, asm: &avx512, fixed: &vnni}
	case level >= isa.AVX512:
		return Unit{lanes: 16, tileRows: 8, asm: &avx512}
	case level >= isa.AVX2:
		return Unit{lanes: 8, tileRows: 4, asm: &avx2}
	}
	return Unit{}
}

var avx2 = routines{
	sum:          sumAVX2,
	max:          maxAVX2,
	squares:      squaresAVX2,
	find:         findAVX2,
	add:          addAVX2,
	scale:        scaleAVX2,
	normalize:    normalizeAVX2,
	rotate:       rotateAVX2,
	exp2:         exp2AVX2,
	gate:         gateAVX2,
	stream:       streamAVX2,
	gelu:         geluAVX2,
	exactGELU:    exactGELUAVX2,
	widen:        widenAVX2,
	narrow:       narrowAVX2,
	widenRows:    widenRowsAVX2,
	widenBlocks:  widenBlocksAVX2,
	mask:         maskAVX2,
	softmax:      softmaxAVX2,
	transpose:    transposeAVX2,
	prefetch:     prefetchAVX2,
	claim:        claimAVX2,
	encodeBlocks: encodeBlocksAVX2,
	tile:         [...]tileRoutine{tile1AVX2, tile2AVX2, tile3AVX2},
	combine: [forms][2][]combineRoutine{
		F32: {
			{combineF32x1x1AVX2, combineF32x2x1AVX2, combineF32x3x1AVX2},
			{combineF32x1x4AVX2, combineF32x2x4AVX2, combineF32x3x4AVX2},
		},
		F16: {
			{combineF16x1x1AVX2, combineF16x2x1AVX2, combineF16x3x1AVX2},
			{combineF16x1x4AVX2, combineF16x2x4AVX2, combineF16x3x4AVX2},
		},
		ScaledColumns: {
			nil,
			{combineColumnsx1x4AVX2, combineColumnsx2x4AVX2, combineColumnsx3x4AVX2},
		},
		ScaledBlocks: {
			nil,
			{combineBlocksx1x4AVX2, combineBlocksx2x4AVX2, combineBlocksx3x4AVX2},
		},
	},
}

var avx512 = routines{
	sum:          sumAVX512,
	max:          maxAVX512,
	squares:      squaresAVX512,
	find:         findAVX512,
	add:          addAVX512,
	scale:        scaleAVX512,
	normalize:    normalizeAVX512,
	rotate:       rotateAVX512,
	exp2:         exp2AVX512,
	gate:         gateAVX512,
	stream:       streamAVX512,
	gelu:         geluAVX512,
	exactGELU:    exactGELUAVX512,
	widen:        widenAVX512,
	narrow:       narrowAVX512,
	widenRows:    widenRowsAVX512,
	widenBlocks:  widenBlocksAVX512,
	mask:         maskAVX512,
	softmax:      softmaxAVX512,
	transpose:    transposeAVX2,
	prefetch:     prefetchAVX2,
	claim:        claimAVX2,
	encodeBlocks: encodeBlocksAVX2,
	tile:         [...]tileRoutine{tile1AVX512, tile2AVX512, tile3AVX512},
	combine: [forms][2][]combineRoutine{
		F32: {
			{combineF32x1x1AVX512, combineF32x2x1AVX512, combineF32x3x1AVX512, combineF32x4x1AVX512},
			{combineF32x1x4AVX512, combineF32x2x4AVX512, combineF32x3x4AVX512, combineF32x4x4AVX512},
		},
		F16: {
			{combineF16x1x1AVX512, combineF16x2x1AVX512, combineF16x3x1AVX512, combineF16x4x1AVX512},
			{combineF16x1x4AVX512, combineF16x2x4AVX512, combineF16x3x4AVX512, combineF16x4x4AVX512},
		},
		ScaledColumns: {
			nil,
			{combineColumnsx1x4AVX512, combineColumnsx2x4AVX512, combineColumnsx3x4AVX512, combineColumnsx4x4AVX512},
		},
		ScaledBlocks: {
			{combineBlocksx1x1AVX512, combineBlocksx2x1AVX512, combineBlocksx3x1AVX512, combineBlocksx4x1AVX512},
			{combineBlocksx1x4AVX512, combineBlocksx2x4AVX512, combineBlocksx3x4AVX512, combineBlocksx4x4AVX512},
		},
	},
}

var vnni = Fixed{
	packColumns: packColumnsAVX512,
	packRows:    packRowsAVX512,
	softmax:     packSoftmaxAVX512,
	tile:        [...]fixedRoutine{fixedTile1AVX512, fixedTile2AVX512, fixedTile3AVX512},
}
