package main

import a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"

// pairs multiplies Q8_0 by SMMLA: eight columns of two rows of activations by those of two outputs. An
// odd last row is its own twin. The integer sums are exact, so the bits are those of quads.
type pairs struct {
	*neonTile
	inputs                []a.V // for each eight columns
	weights, scales, dots []a.V // for each two outputs
	scale                 a.V
}

func newPairs(k *neonTile) *pairs {
	const twos = neonWidth / 2
	return &pairs{k, a.Vectors(4), a.Vectors(twos), a.Vectors(twos), a.Vectors(twos), a.Vector()}
}

func (k *pairs) group() {
	a.Load(k.w.At(0), k.temp[1])
	a.FCVTL(k.temp[0], k.temp[1])
	a.FCVTL2(k.temp[1], k.temp[1])
	for v, scales := range k.temp {
		a.ZIP12D(k.scales[2*v], scales, scales)
		a.ZIP22D(k.scales[2*v+1], scales, scales)
	}
	for r := 0; r < k.rows; r += 2 {
		k.loadInputs(r, min(r+1, k.rows-1))
		a.Zero(k.dots...)
		for eight, input := range k.inputs {
			a.Load(k.w.At((k.header+8*eight)*neonWidth), k.weights...)
			for i, dot := range k.dots {
				a.SMMLA(dot, input, k.weights[i])
			}
		}
		for i, dot := range k.dots {
			a.SCVTF(dot, dot)
			a.FMUL(k.temp[0], k.scales[i], k.scale)
			a.FMLA(k.sums[r+i%2][i/2], dot, k.temp[0])
		}
	}
	k.x.Advance(k.rows * blockSize)
	k.pass((k.header + 4*k.bits) * neonWidth)
}

// loadInputs interleaves the levels of two rows, and puts each one's scale in half of scale.
func (k *pairs) loadInputs(first, second int) {
	for i, r := range []int{first, second} {
		a.Load(k.input(r, 0), k.weights[2*i:][:2]...)
		a.LoadLow(k.input(r, blockScale), 4, k.temp[i])
	}
	for half := range 2 {
		a.ZIP12D(k.inputs[2*half], k.weights[half], k.weights[2+half])
		a.ZIP22D(k.inputs[2*half+1], k.weights[half], k.weights[2+half])
	}
	a.ZIP14S(k.scale, k.temp[0], k.temp[1])
	a.ZIP14S(k.scale, k.scale, k.scale)
}
