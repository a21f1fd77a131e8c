package main

import (
	"encoding/binary"
	"math"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// quads multiplies a quad of each output at a time. It unpacks a block's levels for one vector of
// outputs, and takes every row past them. Levels of up to 6 bits are unsigned and have the starts that
// block.go describes for VNNI. Those of 8 bits and from a table are signed, and start at 0.
type quads struct {
	*neonTile
	levels, inputs []a.V
	dot            a.V
	upper, next    a.V // for SMULL: the sums of the last two outputs, and a second quad of inputs
	scale, minimum a.V
	low, high      a.V // the masks; a table takes the place of high
}

func newQuads(t *neonTile) *quads {
	k := &quads{
		neonTile: t, levels: a.Vectors(8), inputs: a.Vectors(2), dot: a.Vector(), upper: a.Vector(), next: a.Vector(),
		scale: a.Vector(), minimum: a.Vector(), low: a.Vector(), high: a.Vector(),
	}
	if k.bits == 8 {
		return k
	}
	a.Splat(k.low, k.lowMask())
	if k.table == nil {
		a.Splat(k.high, k.highMask())
		return k
	}
	var table [16]byte
	for i, level := range k.table {
		table[i] = byte(level)
	}
	a.Literal(k.high, binary.LittleEndian.Uint64(table[:]), binary.LittleEndian.Uint64(table[8:]))
	return k
}

func (k *quads) group() {
	header, planes := k.header*neonWidth, 4*k.bits*neonWidth
	if k.blocks == 1 {
		k.block(k.w.At(header))
		k.pass(header + planes)
		return
	}
	k.head.Copy(k.w)
	k.subScales.Address(k.w.At(header - k.blocks*len(k.starts)*neonWidth))
	k.pass(header)
	k.blocksLeft.Set(k.blocks)
	a.Repeat(k.label("block"), k.blocksLeft, 1, func() {
		k.block(k.w.At(0))
		k.subScales.Advance(len(k.starts) * neonWidth)
		k.pass(planes)
	})
}

// block adds 32 columns to the sums.
func (k *quads) block(planes a.Mem) {
	count := 8 / len(k.starts)
	for v := range neonVectors {
		for part, start := range k.starts {
			for j, level := range k.levels[:count] {
				k.loadQuad(level, planes.At(v*a.Bytes), part*count+j)
			}
			k.loadScales(part, v)
			for r := range k.rows {
				a.Load(k.input(r, part*a.Bytes), k.inputs[:count/a.Lanes]...)
				k.multiply(k.levels[:count], k.input(r, start))
				k.addDot(k.sums[r][v], r, start)
			}
		}
	}
	k.x.Advance(k.rows * blockSize)
}

func (k *quads) loadQuad(level a.V, planes a.Mem, j int) {
	shifted := func(dst a.V, plane, by int) {
		a.Load(planes.At(4*plane*neonWidth), dst)
		a.ShiftBytes(dst, dst, by)
	}
	switch {
	case k.bits == 8:
		shifted(level, j, 0)
	case k.bits < 4:
		shifted(level, j/4, k.raise()-j%4*2)
		a.AND(level, level, k.low)
	case j < 4:
		shifted(level, j, 0)
		a.AND(level, level, k.low)
	default:
		shifted(level, j%4, -4)
	}
	if k.table != nil {
		a.TBL(level, k.high, level)
	}
	if plane, by, ok := k.highBits(j); ok {
		shifted(k.temp[0], plane, by)
		a.BIT(level, k.temp[0], k.high)
	}
}

// multiply sets dot to the sums of the products of levels with the inputs.
func (k *quads) multiply(levels []a.V, start a.Mem) {
	signed := k.bits == 8 || k.table != nil
	loadStart := func(dst a.V) {
		a.LoadLow(start, 4, dst)
		a.DUP(dst, dst, 0)
	}
	if k.multiplier == sdot {
		if signed {
			a.Zero(k.dot)
		} else {
			loadStart(k.dot)
		}
		for j, level := range levels {
			a.SDOTLane(k.dot, level, k.inputs[j/a.Lanes], j%a.Lanes)
		}
		return
	}
	// Two products fit an int16, since no activation is -128.
	a.Zero(k.dot, k.upper)
	x, next, products := k.temp[0], k.next, k.temp[1]
	for j := 0; j < len(levels); j += 2 {
		a.DUP(x, k.inputs[j/a.Lanes], j%a.Lanes)
		a.DUP(next, k.inputs[j/a.Lanes], j%a.Lanes+1)
		a.SMULL(products, levels[j], x)
		a.SMLAL(products, levels[j+1], next)
		a.SADALP(k.dot, products)
		a.SMULL2(products, levels[j], x)
		a.SMLAL2(products, levels[j+1], next)
		a.SADALP(k.upper, products)
	}
	a.ADDP(k.dot, k.dot, k.upper)
	if !signed {
		loadStart(x)
		a.ADD(k.dot, k.dot, x)
	}
}

// addDot scales row r's integer sums and adds them to its float sums.
func (k *quads) addDot(sum a.V, r, start int) {
	x, t := k.temp[0], k.temp[1]
	a.LoadLow(k.input(r, blockScale), 4, x)
	a.SCVTF(k.dot, k.dot)
	a.FMULLane(t, k.scale, x, 0)
	a.FMLA(sum, k.dot, t)
	switch {
	case !k.minima:
		return
	case k.halfMinima(): // only the start has the sum of a half, times -32
		a.LoadLow(k.input(r, start), 4, t)
		a.SCVTF(t, t)
		a.FMUL(t, t, x)
	default:
		a.LoadLow(k.input(r, blockSum), 4, t)
	}
	a.FMLALane(sum, k.minimum, t, 0)
}

// offsetTops returns a vector whose top four bits are those of the block's offset.
func (k *quads) offsetTops(v int) a.V {
	tops, by := k.dot, k.upper
	a.Load(k.head.At(4*neonWidth+v*a.Bytes), tops)
	k.cursor.Address(k.blocksLeft.At(-1))
	k.cursor.Shift(2)
	a.Broadcast(by, k.cursor)
	a.USHL(tops, tops, by)
	return tops
}

// loadScales is tile.loadScales, for scale and minimum.
func (k *quads) loadScales(part, v int) {
	small, t, head := k.temp[0], k.temp[1], k.head
	if k.blocks == 1 {
		head = k.w
	}
	for i, unit := range []a.V{k.scale, k.minimum} {
		if i == 0 || k.minima {
			a.LoadLow(head.At(2*(i*neonWidth+v*a.Lanes)), 8, unit)
			a.FCVTL(unit, unit)
		}
	}
	times := func(dst, integers a.V) {
		a.SCVTF(integers, integers)
		a.FMUL(dst, dst, integers)
	}
	constant := func(x float32) a.V {
		a.Splat(t, math.Float32bits(x))
		return t
	}
	// field sets t to count bits of from, from the given one up, and moves them up by raise.
	field := func(from a.V, first, count, raise int) a.V {
		a.ShiftLanes(t, from, 32-first-count)
		a.ShiftLanes(t, t, count-32)
		a.ShiftLanes(t, t, raise)
		return t
	}
	if k.raise() > 0 {
		a.FMUL(k.scale, k.scale, constant(1/float32(int(1)<<k.raise())))
	}
	if k.blocks > 1 {
		a.LoadLow(k.subScales.At(part*neonWidth+v*a.Lanes), 4, small)
		a.SXTL8H(small, small)
		a.SXTL4S(small, small)
	}
	switch {
	case k.blocks == 1:
	case k.halfMinima():
		times(k.scale, field(small, 0, 4, 0))
		times(k.minimum, field(small, 4, 4, 0))
		a.FMUL(k.minimum, k.minimum, constant(1.0/32))
		a.FSUB(k.minimum, k.minimum, k.scale)
		return
	case k.minima:
		times(k.scale, field(small, 2, 6, 0))
		a.MOV(small, field(small, 0, 2, 0))
		a.ORR(small, small, field(k.offsetTops(v), 28, 4, 2))
		a.NEG(small, small)
		times(k.minimum, small)
	default:
		times(k.scale, small)
	}
	if k.minima {
		a.FMLA(k.minimum, k.scale, constant(float32(int(1)<<(k.bits-1))))
	}
}
