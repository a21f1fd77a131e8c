package main

import (
	"fmt"
	"math/bits"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// A NEON panel is two vectors wide.
const (
	neonVectors = 2
	neonWidth   = neonVectors * a.Lanes
)

// multiplier is the instruction that sums the products of 8-bit levels. It starts the names of its kernels.
type multiplier string

const (
	smull multiplier = "neon"
	sdot  multiplier = "dot"
	smmla multiplier = "i8mm" // for Q8_0 alone: unpacking other levels for it costs what it saves
)

func generateNEON() {
	neonQuantiser()
	for _, f := range formats {
		neonKernel(smull, f)
		neonKernel(sdot, f)
	}
	neonKernel(smmla, formats[0])
	a.Generate("../quant/kernels")
}

// neonTile is tile.
type neonTile struct {
	format
	multiplier multiplier
	rows       int

	w, x, dst, bias, stride, panels, add a.R
	ahead, step                          a.R
	head, subScales                      a.R // a K type's header, and its next small scales
	groups, blocksLeft, cursor           a.R

	sums [tileRows][]a.V
	temp []a.V
}

// neonKernel is kernel.
func neonKernel(m multiplier, f format) {
	a.Begin(string(m)+f.name, kernelParameters)
	k := &neonTile{
		format: f, multiplier: m,
		w: a.Param("w"), x: a.General(), dst: a.Param("dst"), bias: a.Param("bias"), stride: a.Param("stride"),
		panels: a.Param("panels"), add: a.Param("add"), ahead: a.Param("ahead"), step: a.Param("step"),
		head: a.General(), subScales: a.General(), groups: a.General(), blocksLeft: a.General(), cursor: a.General(),
		temp: a.Vectors(2),
	}
	for r := range k.sums {
		k.sums[r] = a.Vectors(neonVectors)
	}
	k.stride.Shift(2)
	k.ahead.Add(k.w)
	var group func()
	if m == smmla {
		group = newPairs(k).group
	} else {
		group = newQuads(k).group
	}
	rows := a.Param("rows")
	for k.rows = 1; k.rows < tileRows; k.rows++ {
		a.JumpIfBelow(rows, k.rows+1, k.label("panel"))
	}
	for k.rows = tileRows; k.rows > 0; k.rows-- {
		a.Repeat(k.label("panel"), k.panels, 1, func() {
			k.startSums()
			k.x.Param("x")
			k.groups.Param("groups")
			a.Repeat(k.label("group"), k.groups, 1, group)
			k.storeSums()
			k.dst.Advance(4 * neonWidth)
		})
		a.Return()
	}
}

func (k *neonTile) label(name string) string { return fmt.Sprint(name, k.rows) }

func (k *neonTile) input(r, offset int) a.Mem { return k.x.At(r*blockSize + offset) }

// pass prefetches as many lines as size bytes have, step bytes apart, and moves w past those bytes.
func (k *neonTile) pass(size int) {
	k.cursor.Copy(k.ahead)
	for offset := 0; offset < size; offset += cacheLine {
		if offset > 0 {
			k.cursor.Add(k.step)
		}
		a.Prefetch(k.cursor.At(0), a.ReadSoon)
	}
	k.cursor.Set(size)
	k.cursor.Multiply(k.step)
	k.cursor.Shift(-bits.TrailingZeros(cacheLine))
	k.ahead.Add(k.cursor)
	k.w.Advance(size)
}

// eachOutput visits each row's sums, and their place in dst.
func (k *neonTile) eachOutput(visit func(sums []a.V, out a.Mem)) {
	k.cursor.Copy(k.dst)
	for r, sums := range k.sums[:k.rows] {
		if r > 0 {
			k.cursor.Add(k.stride)
		}
		visit(sums, k.cursor.At(0))
	}
}

func (k *neonTile) startSums() {
	a.Zero(k.temp...)
	a.JumpIfZero(k.bias, k.label("started"))
	a.Load(k.bias.At(0), k.temp...)
	k.bias.Advance(4 * neonWidth)
	a.Label(k.label("started"))
	k.eachOutput(func(sums []a.V, out a.Mem) {
		a.Prefetch(out, a.WriteSoon)
		for v, sum := range sums {
			a.MOV(sum, k.temp[v])
		}
	})
	k.exchange()
}

func (k *neonTile) storeSums() {
	k.exchange()
	a.JumpIfZero(k.add, k.label("store"))
	k.eachOutput(func(sums []a.V, out a.Mem) {
		a.Load(out, k.temp...)
		for v, sum := range sums {
			a.FADD(sum, sum, k.temp[v])
		}
	})
	a.Label(k.label("store"))
	k.eachOutput(func(sums []a.V, out a.Mem) { a.Store(out, sums...) })
}

// exchange gives the sums the order in which SMMLA wants them, or takes it back.
func (k *neonTile) exchange() {
	for r := 0; k.multiplier == smmla && r < k.rows; r += 2 {
		for v := range neonVectors {
			a.Exchange(k.sums[r][v], k.sums[r+1][v], k.temp[0])
		}
	}
}
