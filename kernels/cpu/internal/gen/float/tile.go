package main

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	lineSteps = line / 4 // steps that use up one line of each token
	unroll    = 4
)

// tile writes the kernel for at most that many tokens and one panel, which is two registers wide.
// With pairs, each 32-bit word of both holds two bfloat16s.
func tile(u unit, tokens int, pairs bool) {
	name := u.name
	if pairs {
		name = "Pairs"
	}
	begin(fmt.Sprintf("tile%sx%d", name, tokens), tileParameters)
	sum := func(token, half int) int { return 2*token + half }
	weights, input := 2*tokens, 2*tokens+2

	x, panel, ahead, bias, stride := param("x"), param("panel"), param("ahead"), param("bias"), param("dstStride")
	dst := param("dst")
	for token := range tokens {
		for half := range 2 {
			b.VMOVUPS(at(bias, half*u.bytes()), u.v(sum(token, half)))
			b.PREFETCHT0(at(dst, half*u.bytes()))
		}
		b.PREFETCHT0(at(dst, 2*u.bytes()-1))
		b.ADDQ(stride, dst)
	}

	// The tokens of a tile lie in a block of one line each, and the blocks follow each other.
	block := u.tileTokens * line
	next, turns, aheadStep := b.GP64(), b.GP64(), param("aheadStep")
	repeat("line", param("lines"), func() {
		b.LEAQ(at(x, 2*block), next)
		b.MOVQ(operand.U32(lineSteps/unroll), turns)
		repeat("turn", turns, func() {
			share := block * unroll / lineSteps
			for offset := 0; offset < share; offset += line {
				b.PREFETCHT0(at(next, offset))
			}
			advance(next, share)
			for step := range unroll {
				if step*line < 4*u.bytes() {
					b.PREFETCHT1(at(ahead, step*line))
				}
				for half := range 2 {
					b.VMOVAPS(at(panel, (2*step+half)*u.bytes()), u.v(weights+half))
				}
				for token := range tokens {
					value := input + token%2
					b.VBROADCASTSS(at(x, token*line+4*step), u.v(value))
					for half := range 2 {
						if pairs {
							vdpbf16ps(weights+half, value, sum(token, half))
						} else {
							b.VFMADD231PS(u.v(weights+half), u.v(value), u.v(sum(token, half)))
						}
					}
				}
			}
			advance(panel, 2*unroll*u.bytes())
			advance(x, 4*unroll)
			b.ADDQ(aheadStep, ahead)
		})
		advance(x, block-line)
	})

	dst, left := param("dst"), param("tokens")
	store := func(add bool) {
		for token := range tokens {
			for half := range 2 {
				v, mem := u.v(sum(token, half)), at(dst, half*u.bytes())
				if add {
					b.VADDPS(mem, v, v)
				}
				b.VMOVUPS(v, mem)
			}
			b.ADDQ(stride, dst)
			b.DECQ(left)
			b.JZ(operand.LabelRef("done"))
		}
	}
	skipUnlessAdd("set")
	store(true)
	b.Label("set")
	store(false)
	b.Label("done")
	end()
}
