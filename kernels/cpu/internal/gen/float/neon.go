package main

import (
	"fmt"
	"math/bits"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// neon has AVX2's shapes: two of its 32 vectors stand for one of those 16 registers.
var neon = unit{name: "NEON", lanes: avx2.lanes, dotTokens: avx2.dotTokens, tileTokens: avx2.tileTokens}

func generateNEON() {
	for _, f := range []format{f32, f16, bf16} {
		for tokens := 1; tokens <= neon.dotTokens; tokens++ {
			neonStreams(f, tokens)
		}
		neonPackWeights(f)
	}
	neonPackWeightPairs()
	neonPackToken(false)
	neonPackToken(true)
	for third := 1; third <= 3; third++ {
		neonTile(third*neon.tileTokens/3, false)
		neonTile(third*neon.tileTokens/3, true)
	}
	neonLimits()
	a.Generate("../float/kernels")
}

// widen loads eight weights as float32s.
func (f format) widen(src a.Mem, low, high a.V) {
	switch f {
	case f32:
		a.Load(src, low, high)
	case f16:
		a.Load(src, high)
		a.FCVTL(low, high)
		a.FCVTL2(high, high)
	case bf16:
		a.Load(src, high)
		a.SHLL(low, high)
		a.SHLL2(high, high)
	}
}

// neonStreams is streams. Every sum has two vectors and is folded in one order.
func neonStreams(f format, tokens int) {
	a.Begin(fmt.Sprintf("streamsNEON%sx%d", f.name, tokens), streamsParameters)
	w, x := a.Strided(a.Param("w"), a.Param("gap"), dotRows), a.Strided(a.Param("x"), a.Param("xStride"), tokens)
	lead, leadStep, steps := a.Param("ahead"), a.Param("aheadStep"), a.Param("cols")
	leadStep.Advance(-neon.lanes * f.bytes) // the lead is counted from rows that move too
	steps.Shift(-bits.TrailingZeros(uint(neon.lanes)))
	sums, inputs, weights := a.Vectors(2*dotRows*tokens), a.Vectors(2*tokens), a.Vectors(2)
	a.Zero(sums...)
	a.Repeat("step", steps, 1, func() {
		for token, row := range x {
			a.Load(row.At(0), inputs[2*token:][:2]...)
			row.Advance(neon.bytes())
		}
		for i, row := range w {
			a.PrefetchAhead(row, lead)
			f.widen(row.At(0), weights[0], weights[1])
			row.Advance(neon.lanes * f.bytes)
			for j, input := range inputs {
				a.FMLA(sums[2*(j/2*dotRows+i)+j%2], weights[j%2], input)
			}
		}
		lead.Add(leadStep)
	})
	for len(sums) > tokens {
		for i := range len(sums) / 2 {
			a.FADDP(sums[i], sums[2*i], sums[2*i+1])
		}
		sums = sums[:len(sums)/2]
	}
	a.Store(a.Param("sums").At(0), sums...)
	a.Return()
}

// neonLimits is read and peak.
func neonLimits() {
	a.Begin("readNEON", readParameters)
	w, values := a.Strided(a.Param("w"), a.Param("stride"), dotRows), a.Vectors(line/a.Bytes)
	a.Repeat("line", a.Param("stride"), line, func() {
		for _, row := range w {
			a.Prefetch(row.At(streamDistance), a.ReadSoon)
			a.Load(row.At(0), values...)
			row.Advance(line)
		}
	})
	a.Return()

	a.Begin("peakNEON", peakParameters)
	sums, factors, from := a.Vectors(panelVectors*neon.tileTokens), a.Vectors(2), a.Param("values")
	for i, v := range append(sums, factors...) {
		a.Load(from.At(4*i), v)
	}
	a.Repeat("step", a.Param("steps"), 1, func() {
		for _, sum := range sums {
			a.FMLA(sum, factors[0], factors[1])
		}
	})
	a.Return()
}
