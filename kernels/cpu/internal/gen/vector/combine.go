package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
)

// element is how the rows of a combine routine are stored.
type element struct {
	name  string
	bytes int
}

func (t target) combines() {
	for _, e := range []element{{"F32", 4}, {"F16", 2}} {
		for _, vectors := range []int{1, 4} {
			for outputs := 1; outputs <= t.outputs; outputs++ {
				t.combine(e, outputs, vectors)
			}
		}
	}
}

// combine holds outputs×vectors sums in registers while the rows of b stream past.
func (t target) combine(e element, outputs, vectors int) {
	t.begin(fmt.Sprintf("combine%sx%dx%d", e.name, outputs, vectors),
		"(dst *float32, dstStride int, a *float32, aStride int, b *byte, bStride, depth int, ahead *byte, step int)")
	var accs []vec
	for _, dst := range strided(pointer("dst"), integer("dstStride"), outputs) {
		for v := range vectors {
			accs = append(accs, t.load(dst.Offset(v*t.bytes())))
		}
	}
	as := strided(pointer("a"), integer("aStride"), outputs)
	b, bStride, ahead, step, k := pointer("b"), integer("bStride"), pointer("ahead"), integer("step"), build.GP64()
	build.XORQ(k, k)
	repeat("row", integer("depth"), 1, func() {
		for line := 0; line < vectors*t.lanes*e.bytes; line += 64 {
			build.PREFETCHT0(ahead.Offset(line))
		}
		var weights []vec
		for _, a := range as {
			weights = append(weights, t.broadcast(a.Idx(k, 4)))
		}
		for v := range vectors {
			x, from := t.vec(), b.Offset(v*t.lanes*e.bytes)
			if e.bytes == 2 {
				build.VCVTPH2PS(from, x)
			} else {
				build.VMOVUPS(from, x)
			}
			for o, weight := range weights {
				build.VFMADD231PS(x, weight, accs[o*vectors+v])
			}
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
