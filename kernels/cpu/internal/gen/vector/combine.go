package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// element is how the rows of a combine routine are stored.
type element struct {
	name  string
	bytes int
}

var (
	f32     = element{"F32", 4}
	f16     = element{"F16", 2}
	columns = element{"Columns", 1} // signed bytes with a scale for each column
	blocks  = element{"Blocks", 1}  // signed bytes with a scale for each 32 of a row
)

func (t target) combines() {
	for _, e := range []element{f32, f16, columns, blocks} {
		for _, vectors := range []int{1, 4} {
			if e == columns && vectors == 1 || e == blocks && vectors == 1 && !t.wide() {
				continue // their rows always fill four vectors
			}
			for outputs := 1; outputs <= t.outputs; outputs++ {
				t.combine(e, outputs, vectors)
			}
		}
	}
}

// combine holds outputs×vectors sums in registers while the rows of b stream past.
func (t target) combine(e element, outputs, vectors int) {
	t.beginAs(fmt.Sprintf("combine%sx%dx%d", e.name, outputs, vectors), "combine")
	var accs []vec
	for _, dst := range strided(pointer("dst"), integer("dstStride"), outputs) {
		for v := range vectors {
			accs = append(accs, t.load(dst.Offset(v*t.bytes())))
		}
	}
	as := strided(pointer("a"), integer("aStride"), outputs)
	b, bStride, ahead, step, k := pointer("b"), integer("bStride"), pointer("ahead"), integer("step"), build.GP64()
	var scales operand.Mem
	if e.bytes == 1 {
		scales = pointer("scales")
	}
	build.XORQ(k, k)
	repeat("row", integer("depth"), 1, func() {
		for line := 0; line < vectors*t.lanes*e.bytes; line += 64 {
			build.PREFETCHT0(ahead.Offset(line))
		}
		var weights []vec
		for _, a := range as {
			weights = append(weights, t.broadcast(a.Idx(k, 4)))
		}
		if e == blocks && !t.wide() { // the four vectors are one block, and no register is left for its scale
			scale := t.broadcast(scales)
			for _, weight := range weights {
				build.VMULPS(scale, weight, weight)
			}
		}
		for v := range vectors {
			x := t.widen(e, b.Offset(v*t.lanes*e.bytes))
			if e == columns {
				build.VMULPS(scales.Offset(v*t.bytes()), x, x)
			} else if e == blocks && t.wide() {
				build.VMULPS_BCST(scales.Offset(v/2*4), x, x)
			}
			for o, weight := range weights {
				build.VFMADD231PS(x, weight, accs[o*vectors+v])
			}
		}
		if e == blocks {
			build.ADDQ(address("scaleStride"), scales.Base)
		}
		build.ADDQ(bStride, b.Base)
		build.ADDQ(step, ahead.Base)
		build.INCQ(k)
	})
	for o, dst := range strided(pointer("dst"), integer("dstStride"), outputs) {
		for v := range vectors {
			build.VMOVUPS(accs[o*vectors+v], dst.Offset(v*t.bytes()))
		}
	}
	end()
}

// widen loads a vector of elements as floats.
func (t target) widen(e element, from operand.Mem) vec {
	x := t.vec()
	switch e {
	case f32:
		build.VMOVUPS(from, x)
	case f16:
		build.VCVTPH2PS(from, x)
	default:
		build.VPMOVSXBD(from, x)
		build.VCVTDQ2PS(x, x)
	}
	return x
}
