package main

import (
	"fmt"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// A step of a panel is one 32-bit word of each of its 16 rows.
const (
	panelVectors = 4
	panelStep    = panelVectors * a.Bytes
)

// neonBlock is the registers of a tile kernel.
type neonBlock struct {
	x, panel        a.R
	sums            [][]a.V // for each token
	inputs, weights []a.V
}

// neonTile is tile. With pairs it multiplies bfloat16s by BFMMLA, and the sums of two tokens share
// their vectors while it does.
func neonTile(tokens int, pairs bool) {
	name := neon.name
	if pairs {
		name = "Pairs"
	}
	a.Begin(fmt.Sprintf("tile%sx%d", name, tokens), tileParameters)
	b := neonBlock{x: a.Param("x"), panel: a.Param("panel"), inputs: a.Vectors(tokens), weights: a.Vectors(2)}
	bias, dst, stride := a.Param("bias"), a.Param("dst"), a.Param("dstStride")
	for token := range tokens {
		b.sums = append(b.sums, a.Vectors(panelVectors))
		a.Load(bias.At(0), b.sums[token]...)
		a.Prefetch(dst.At(0), a.WriteSoon)
		dst.Add(stride)
	}

	turn := b.turn
	if pairs {
		turn = b.turnPairs
		b.exchange()
	}
	ahead, aheadStep, turns := a.Param("ahead"), a.Param("aheadStep"), a.General()
	a.Repeat("line", a.Param("lines"), 1, func() {
		turns.Set(lineSteps / unroll)
		a.Repeat("turn", turns, 1, func() {
			for offset := 0; offset < 4*neon.bytes(); offset += line {
				a.Prefetch(ahead.At(offset), a.ReadLater)
			}
			ahead.Add(aheadStep)
			turn()
			b.panel.Advance(unroll * panelStep)
			b.x.Advance(4 * unroll)
		})
		b.x.Advance((neon.tileTokens - 1) * line)
	})
	if pairs {
		b.exchange()
	}
	b.store(stride)
}

// turn takes four steps, whose words fill a vector of each token.
func (b *neonBlock) turn() {
	for token, input := range b.inputs {
		a.Load(b.x.At(token*line), input)
	}
	for step := range unroll {
		for v := 0; v < panelVectors; v += 2 {
			a.Load(b.panel.At(step*panelStep+v*a.Bytes), b.weights...)
			for i, weight := range b.weights {
				for token, input := range b.inputs {
					a.FMLALane(b.sums[token][v+i], weight, input, step)
				}
			}
		}
	}
}

// turnPairs is turn for bfloat16s. Inputs 2p and 2p+1 get the first and last four columns of pair p.
func (b *neonBlock) turnPairs() {
	for token := 0; token < len(b.inputs); token += 2 {
		for i, v := range b.weights {
			a.Load(b.x.At((token+i)*line), v)
		}
		for i, zip := range zipHalves {
			zip(b.inputs[token+i], b.weights[0], b.weights[1])
		}
	}
	for half := range 2 {
		for v := range panelVectors {
			// Each half of the panel has four of its rows in one step, and the other four in the next.
			a.Load(b.panel.At((2*half+v%2)*panelStep+v/2*2*a.Bytes), b.weights...)
			for i, weight := range b.weights {
				for token := 0; token < len(b.inputs); token += 2 {
					a.BFMMLA(b.sums[token+i][v], b.inputs[token+half], weight)
				}
			}
		}
	}
}

// exchange gives the sums the order in which BFMMLA wants them, or takes it back.
func (b *neonBlock) exchange() {
	for token := 0; token < len(b.sums); token += 2 {
		for v, first := range b.sums[token] {
			a.Exchange(first, b.sums[token+1][v], b.weights[0])
		}
	}
}

// store ends the kernel, after as many tokens as it was called for.
func (b *neonBlock) store(stride a.R) {
	dst, left, add := a.Param("dst"), a.Param("tokens"), a.Param("add")
	for token, sums := range b.sums {
		set := fmt.Sprint("set", token)
		a.JumpIfZero(add, set)
		for v, sum := range sums {
			a.Load(dst.At(v*a.Bytes), b.weights[0])
			a.FADD(sum, sum, b.weights[0])
		}
		a.Label(set)
		a.Store(dst.At(0), sums...)
		dst.Add(stride)
		a.JumpIfBelow(left, token+2, "done")
	}
	a.Label("done")
	a.Return()
}
