package main

import a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"

// pairs multiplies Q8_0 by SMMLA: eight columns of two rows of activations by those of two outputs. It
// holds a block of every row, and loads each weight once. An odd last row is its own twin. The integer
// sums are exact, so the bits are those of quads.
type pairs struct {
	*neonTile
	// For each two rows:
	inputs       [tileRows / 2][]a.V // one for each eight columns
	scales, dots []a.V
}

func newPairs(t *neonTile) *pairs {
	k := &pairs{neonTile: t, scales: a.Vectors(tileRows / 2), dots: a.Vectors(tileRows / 2)}
	for p := range k.inputs {
		k.inputs[p] = a.Vectors(4)
	}
	return k
}

func (k *pairs) group() {
	dots := k.dots[:(k.rows+1)/2]
	for p := range dots {
		k.loadInputs(p)
	}
	for two := range neonWidth / 2 {
		a.Zero(dots...)
		for eight := range 4 {
			weights := k.temp[0]
			a.Load(k.w.At((k.header+8*eight)*neonWidth+two*a.Bytes), weights)
			for p, dot := range dots {
				a.SMMLA(dot, k.inputs[p][eight], weights)
			}
		}
		scale, both := k.temp[0], k.temp[1]
		a.LoadLow(k.w.At(4*two), 4, scale)
		a.DUP(scale, scale, 0)
		a.FCVTL(scale, scale)
		for p, dot := range dots {
			a.SCVTF(dot, dot)
			a.FMUL(both, scale, k.scales[p])
			a.FMLA(k.sums[2*p+two%2][two/2], dot, both)
		}
	}
	k.x.Advance(k.rows * blockSize)
	k.pass((k.header + 4*k.bits) * neonWidth)
}

// loadInputs interleaves the levels of two rows, and puts each one's scale in half of a vector.
func (k *pairs) loadInputs(p int) {
	first, second, scale := k.input(2*p, 0), k.input(min(2*p+1, k.rows-1), 0), k.scales[p]
	for half := range 2 {
		a.Load(first.At(half*a.Bytes), k.temp[0])
		a.Load(second.At(half*a.Bytes), k.temp[1])
		a.ZIP12D(k.inputs[p][2*half], k.temp[0], k.temp[1])
		a.ZIP22D(k.inputs[p][2*half+1], k.temp[0], k.temp[1])
	}
	a.LoadLow(first.At(blockScale), 4, k.temp[0])
	a.LoadLow(second.At(blockScale), 4, k.temp[1])
	a.ZIP14S(scale, k.temp[0], k.temp[1])
	a.ZIP14S(scale, scale, scale)
}
