package vector

import "github.com/divkv/divkv/kernels/cpu/internal/isa"

func assembly(level isa.Level) Unit {
	if level >= isa.NEON {
		return Unit{lanes: 4, tileRows: 8, asm: &neon}
	}
	return Unit{}
}

var neon = routines{
	sum:          sumNEON,
	max:          maxNEON,
	squares:      squaresNEON,
	find:         findNEON,
	add:          addNEON,
	scale:        scaleNEON,
	normalize:    normalizeNEON,
	rotate:       rotateNEON,
	exp2:         exp2NEON,
	gate:         gateNEON,
	stream:       streamNEON,
	gelu:         geluNEON,
	exactGELU:    exactGELUNEON,
	widen:        widenNEON,
	narrow:       narrowNEON,
	widenRows:    widenRowsNEON,
	widenBlocks:  widenBlocksNEON,
	mask:         maskNEON,
	softmax:      softmaxNEON,
	transpose:    transposeNEON,
	prefetch:     prefetchNEON,
	claim:        claimNEON,
	encodeBlocks: encodeBlocksNEON,
	tile:         [...]tileRoutine{tile1NEON, tile2NEON, tile3NEON},
	combine: [forms][2][]combineRoutine{
		F32: {
			{combineF32x1x1NEON, combineF32x2x1NEON, combineF32x3x1NEON, combineF32x4x1NEON},
			{combineF32x1x4NEON, combineF32x2x4NEON, combineF32x3x4NEON, combineF32x4x4NEON},
		},
		F16: {
			nil,
			{combineF16x1x4NEON, combineF16x2x4NEON, combineF16x3x4NEON, combineF16x4x4NEON},
		},
		ScaledColumns: {
			nil,
			{combineColumnsx1x4NEON, combineColumnsx2x4NEON, combineColumnsx3x4NEON, combineColumnsx4x4NEON},
		},
		ScaledBlocks: {
			nil,
			{combineBlocksx1x4NEON, combineBlocksx2x4NEON, combineBlocksx3x4NEON, combineBlocksx4x4NEON},
		},
	},
}
