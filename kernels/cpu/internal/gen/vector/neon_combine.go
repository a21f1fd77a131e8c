package main

import (
	"fmt"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// neonOutputs is the most that one combine routine takes.
const neonOutputs = 4

func neonCombines() {
	for outputs := 1; outputs <= neonOutputs; outputs++ {
		neonCombine(f32, outputs, 1) // the rows of the others always fill four vectors
		for _, e := range []element{f32, f16, columns, blocks} {
			neonCombine(e, outputs, 4)
		}
	}
}

func neonCombine(e element, outputs, vectors int) {
	a.Begin(fmt.Sprintf("combine%sx%dx%dNEON", e.name, outputs, vectors), parameters["combine"])
	dst, as := a.Strided(a.Param("dst"), a.Param("dstStride"), outputs), a.Strided(a.Param("a"), a.Param("aStride"), outputs)
	b, bStride, ahead, step := a.Param("b"), a.Param("bStride"), a.Param("ahead"), a.Param("step")
	scales, scaleStride := a.Param("scales"), a.Param("scaleStride")
	accs, values, factors, weight := a.Vectors(outputs*vectors), a.Vectors(vectors), a.Vectors(vectors), a.Vector()
	for o, out := range dst {
		a.Load(out.At(0), accs[o*vectors:][:vectors]...)
	}
	if e == columns {
		a.Load(scales.At(0), factors...)
	}
	a.Repeat("row", a.Param("depth"), 1, func() {
		a.Prefetch(ahead.At(0), a.ReadSoon)
		neonWiden(e, b.At(0), values)
		if e == blocks {
			a.LoadLow(scales.At(0), 4, factors[0])
			scales.Add(scaleStride)
		}
		for v, x := range values {
			switch e {
			case columns:
				a.FMUL(x, x, factors[v])
			case blocks:
				a.FMULLane(x, x, factors[0], 0)
			}
		}
		for o, weights := range as {
			a.LoadLow(weights.At(0), 4, weight)
			weights.Advance(4)
			for v, x := range values {
				a.FMLALane(accs[o*vectors+v], x, weight, 0)
			}
		}
		b.Add(bStride)
		ahead.Add(step)
	})
	for o, out := range dst {
		a.Store(out.At(0), accs[o*vectors:][:vectors]...)
	}
	a.Return()
}
