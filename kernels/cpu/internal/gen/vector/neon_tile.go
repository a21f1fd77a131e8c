package main

import (
	"fmt"
	"math"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

const (
	neonPitch    = tileVectors * a.Bytes
	neonTileRows = 8 // held in registers
)

func neonTiles() {
	for vectors := 1; vectors <= tileVectors; vectors++ {
		neonTile(vectors)
	}
	neonMask()
	neonSoftmax()
}

func neonTile(vectors int) {
	a.Begin(fmt.Sprintf("tile%dNEON", vectors), parameters["tile"])
	dst, first, stride, fade := a.Param("dst"), a.Param("a"), a.Param("aStride"), a.Param("fade")
	ahead, step, row, tile, depth := a.Param("ahead"), a.Param("step"), a.General(), a.General(), a.General()
	sums, terms, weights := a.Vectors(neonTileRows*vectors), a.Vectors(vectors), a.Vectors(neonTileRows/a.Lanes)
	a.Repeat("block", a.Param("rows"), neonTileRows, func() {
		a.Zero(sums...)
		a.JumpIfZero(fade, "started")
		a.Load(fade.At(0), terms...)
		for i, sum := range sums {
			a.Load(dst.At(i/vectors*neonPitch+i%vectors*a.Bytes), sum)
			a.FMUL(sum, sum, terms[i%vectors])
		}
		a.Label("started")
		row.Copy(first)
		tile.Param("b")
		depth.Param("depth")
		a.Repeat("term", depth, 1, func() {
			a.Prefetch(ahead.At(0), a.ReadLater)
			a.Load(tile.At(0), terms...)
			a.Load(row.At(0), weights...)
			for i, sum := range sums {
				r := i / vectors
				a.FMLALane(sum, terms[i%vectors], weights[r/a.Lanes], r%a.Lanes)
			}
			ahead.Add(step)
			row.Add(stride)
			tile.Advance(neonPitch)
		})
		for r := range neonTileRows {
			a.Store(dst.At(r*neonPitch), sums[r*vectors:][:vectors]...)
		}
		dst.Advance(neonTileRows * neonPitch)
		first.Advance(4 * neonTileRows)
	})
	a.Return()
}

func neonMask() {
	neonBegin("mask")
	scores, visible := a.Param("scores"), neonLoad(a.Param("visible"))
	key, one, hidden := a.Constant(0), a.Constant(1), a.Constant(math.Inf(-1))
	a.Repeat("next", a.Param("keys"), 1, func() {
		v, late := neonLoad(scores), a.Vector()
		a.FCMGE(late, key, visible)
		a.BIT(v, hidden, late)
		a.Store(scores.At(0), v)
		a.FADD(key, key, one)
		scores.Advance(neonPitch)
	})
	a.Return()
}

func neonSoftmax() {
	neonBegin("softmax")
	eachKey := func(label string, body func(v a.V, place a.Mem)) {
		scores := a.Param("scores")
		a.Repeat(label, a.Param("keys"), 1, func() {
			body(neonLoad(scores), scores.At(0))
			scores.Advance(neonPitch)
		})
	}
	top, total := a.Param("top"), a.Param("total")
	high, exp2, sum := neonLoad(top), neonExp2(), a.Constant(0)
	eachKey("highest", func(v a.V, _ a.Mem) { a.FMAXNM(high, high, v) })
	eachKey("weigh", func(v a.V, place a.Mem) {
		a.FSUB(v, v, high)
		exp2(v)
		a.FADD(sum, sum, v)
		a.Store(place, v)
	})
	fade := neonLoad(top)
	a.FSUB(fade, fade, high)
	exp2(fade)
	a.FMLA(sum, fade, neonLoad(total))
	a.Store(top.At(0), high)
	a.Store(total.At(0), sum)
	a.Store(a.Param("fade").At(0), fade)
	a.Return()
}
