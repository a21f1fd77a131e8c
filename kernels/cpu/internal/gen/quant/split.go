package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// topBits of each level of a split weight lie apart from the rest. Package quant's split.go has the layout.
const topBits = 5

// A trade exchanges some bits of each byte between two planes.
var trades = []struct {
	planes, at [2]int
	bits       int
}{
	{[2]int{0, 5}, [2]int{0, 5}, 3},
	{[2]int{1, 6}, [2]int{0, 5}, 3},
	{[2]int{2, 7}, [2]int{0, 5}, 3},
	{[2]int{3, 5}, [2]int{0, 3}, 2},
	{[2]int{4, 6}, [2]int{0, 3}, 2},
	{[2]int{3, 7}, [2]int{2, 3}, 1},
	{[2]int{4, 7}, [2]int{2, 4}, 1},
}

// generateSplit writes the functions for split weights, which only AVX-512 has the instructions to spare for.
func generateSplit(t target) {
	f := formats[0]
	splitter(t, f)
	f.name, f.bits, f.split = "Tops", topBits, true
	kernel(t, f)
	f.name, f.rest = "Split", true
	kernel(t, f)
}

// trade puts plane j, with its trades made, in weight. Planes from count on are not read, and the bits
// that they would give are undefined.
func (k *tile) trade(plane func(p int) Mem, count, j, v int) {
	weight, aux, started := k.weight[v], k.aux[v], j < count
	if started {
		VMOVUPS(plane(j), weight)
	}
	for _, t := range trades {
		for own, other := range []int{1, 0} {
			switch {
			case t.planes[own] != j || t.planes[other] >= count:
			case started:
				k.shift(t.at[own]-t.at[other], plane(t.planes[other]), aux)
				VPTERNLOGD(U8(0xd8), k.constant((1<<t.bits-1)<<t.at[own]*lowBits), aux, weight) // aux where the mask is set
			default:
				k.shift(t.at[own]-t.at[other], plane(t.planes[other]), weight)
				started = true
			}
		}
	}
}

// splitPlane returns vector v of a split group's plane p.
func (k *tile) splitPlane(p, v int) Mem {
	if p < topBits {
		return k.field(k.header+4*p, 4, v)
	}
	return k.across(k.rests.Offset(4*(p-topBits)*k.width()), 4, v)
}

// loadSplitQuad is loadQuad. Without the rest, a level's low bits are zero.
func (k *tile) loadSplitQuad(j, v int) {
	plane := func(p int) Mem { return k.splitPlane(p, v) }
	if k.rest {
		k.trade(plane, 8, j, v)
		return
	}
	k.trade(plane, topBits, j, v)
	k.and(k.constant(topMask), k.weight[v], k.weight[v])
}

const topMask = (1<<topBits - 1) << (8 - topBits) * lowBits

// passRest moves on to the next group's rest.
func (k *tile) passRest() {
	size := 4 * (8 - topBits) * k.width()
	k.prefetchAt(k.restAhead, size)
	ADDQ(U32(size), k.rests.Base)
}

// splitter writes the function that splits whole groups of Q8_0.
func splitter(t target, f format) {
	TEXT(t.name+"SplitGroups", NOSPLIT, "func(w, rest, src *byte, groups int)")
	Pragma("noescape")
	k := &tile{target: t, format: f, w: Mem{Base: Load(Param("w"), GP64())}, rests: Mem{Base: Load(Param("rest"), GP64())}}
	src, groups := Mem{Base: Load(Param("src"), GP64())}, Load(Param("groups"), GP64())
	k.assignRegisters()
	Label("group")
	VMOVUPS(src, k.temp[0]) // the header is one vector
	VMOVUPS(k.temp[0], k.w)
	for j := range 8 {
		for v, weight := range k.weight {
			k.trade(func(p int) Mem { return k.across(src.Offset((k.header+4*p)*k.width()), 4, v) }, 8, j, v)
			VMOVUPS(weight, k.splitPlane(j, v))
		}
	}
	ADDQ(U32((k.header+4*8)*k.width()), src.Base)
	ADDQ(U32((k.header+4*topBits)*k.width()), k.w.Base)
	ADDQ(U32(4*(8-topBits)*k.width()), k.rests.Base)
	DECQ(groups)
	JNZ(LabelRef("group"))
	VZEROUPPER()
	RET()
}
