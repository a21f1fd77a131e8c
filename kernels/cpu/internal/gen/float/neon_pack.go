package main

import a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"

// neonPackWeights is packWeights. It turns eight columns of eight rows as four squares.
func neonPackWeights(f format) {
	a.Begin("packNEON"+f.name, packParameters)
	panel, w := a.Param("panel"), a.Strided(a.Param("w"), a.Param("stride"), neon.lanes)
	halves, spare := [][]a.V{a.Vectors(neon.lanes), a.Vectors(neon.lanes)}, a.Vectors(a.Lanes)
	a.Repeat("line", a.Param("lines"), 1, func() {
		for range lineSteps / neon.lanes {
			for i, row := range w {
				f.widen(row.At(0), halves[0][i], halves[1][i])
				row.Advance(neon.lanes * f.bytes)
			}
			for _, half := range halves {
				a.Transpose(half[:a.Lanes], spare)
				a.Transpose(half[a.Lanes:], spare)
				for step := range a.Lanes {
					a.Store(panel.At(step*panelStep), half[step], half[a.Lanes+step])
				}
				panel.Advance(a.Lanes * panelStep)
			}
		}
	})
	a.Return()
}

// neonPackWeightPairs packs bfloat16s for BFMMLA. A vector has four columns of two rows, so the eight
// rows' four columns fill their half of two steps.
func neonPackWeightPairs() {
	a.Begin("packPairs", packParameters)
	panel, w := a.Param("panel"), a.Strided(a.Param("w"), a.Param("stride"), neon.lanes)
	rows, pairs := a.Vectors(neon.lanes), a.Vectors(neon.lanes/2)
	a.Repeat("line", a.Param("lines"), 1, func() {
		for range line / a.Bytes {
			for i, row := range w {
				a.Load(row.At(0), rows[i])
				row.Advance(a.Bytes)
			}
			for _, zip := range zipHalves {
				for i, pair := range pairs {
					zip(pair, rows[2*i], rows[2*i+1])
				}
				a.Store(panel.At(0), pairs[:2]...)
				a.Store(panel.At(panelStep), pairs[2:]...)
				panel.Advance(2 * panelStep)
			}
		}
	})
	a.Return()
}

// zipHalves join the lower halves of two vectors, and the upper ones.
var zipHalves = []func(d, n, m a.V){a.ZIP12D, a.ZIP22D}

// neonPackToken is packToken, or with pairs packTokenPairs.
func neonPackToken(pairs bool) {
	name, words := "packTokenNEON", line/a.Bytes
	if pairs {
		name, words = "packTokenPairs", 2*words
	}
	a.Begin(name, packTokenParameters)
	dst, x, values := a.Param("dst"), a.Param("x"), a.Vectors(words)
	a.Repeat("line", a.Param("lines"), 1, func() {
		a.Load(x.At(0), values...)
		for i := 0; pairs && i < words/2; i++ {
			a.BFCVTN(values[i], values[2*i])
			a.BFCVTN2(values[i], values[2*i+1])
		}
		a.Store(dst.At(0), values[:line/a.Bytes]...)
		x.Advance(words * a.Bytes)
		dst.Advance(neon.tileTokens * line)
	})
	a.Return()
}
