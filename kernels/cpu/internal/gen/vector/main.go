// Command vector writes the assembly of package vector, for AVX2, AVX-512 and NEON.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	for _, t := range []target{{"AVX2", 8, 3}, {"AVX512", 16, 4}} {
		t.reductions()
		t.elements()
		t.exponentials()
		t.conversions()
		t.tiles()
		t.combines()
		t.stream()
		if t.wide() {
			t.fixed()
		}
	}
	build.Generate()
	generateNEON()
}

// target is an instruction set.
type target struct {
	suffix  string
	lanes   int
	outputs int // the most that one combine routine has registers for
}

type vec = reg.VecVirtual

func (t target) wide() bool { return t.lanes == 16 }
func (t target) bytes() int { return 4 * t.lanes }

func (t target) vec() vec {
	if t.wide() {
		return build.ZMM()
	}
	return build.YMM()
}

func (t target) vecs(n int) []vec {
	all := make([]vec, n)
	for i := range all {
		all[i] = t.vec()
	}
	return all
}

func (t target) begin(name string) { t.beginAs(name, name) }

// beginAs starts one of several routines of a kind.
func (t target) beginAs(name, kind string) {
	build.TEXT(name+t.suffix, build.NOSPLIT, "func"+parameters[kind])
	build.Pragma("noescape")
}

func end() {
	build.VZEROUPPER()
	build.RET()
}

func integer(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
func pointer(name string) operand.Mem  { return operand.Mem{Base: integer(name)} }

// address returns where a parameter lies in the caller's frame.
func address(name string) operand.Mem {
	param, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return param.Addr
}

// scalar returns a float32 parameter in every lane.
func (t target) scalar(name string) vec { return t.broadcast(address(name)) }

func (t target) broadcast(m operand.Mem) vec {
	v := t.vec()
	build.VBROADCASTSS(m, v)
	return v
}

func (t target) load(m operand.Mem) vec {
	v := t.vec()
	build.VMOVUPS(m, v)
	return v
}

func zero(v vec) { build.VXORPS(v, v, v) }

var constants = map[uint32]operand.Mem{}

// constant returns x in every lane.
func (t target) constant(x float64) vec {
	bits := math.Float32bits(float32(x))
	if _, ok := constants[bits]; !ok {
		constants[bits] = build.ConstData(fmt.Sprintf("f%08x", bits), operand.U32(bits))
	}
	return t.broadcast(constants[bits])
}

func advance(m operand.Mem, bytes int) { build.ADDQ(operand.I32(bytes), m.Base) }

// repeat emits body, which is run until steps have used up count. It runs at least once.
func repeat(label string, count reg.Register, step int, body func()) {
	build.Label(label)
	body()
	build.SUBQ(operand.I32(step), count)
	build.JG(operand.LabelRef(label))
}

// each emits a loop over the vectors of parameter n, which moves the float32 pointers along.
func (t target) each(body func(), pointers ...operand.Mem) {
	repeat("next", integer("n"), t.lanes, func() {
		body()
		for _, p := range pointers {
			advance(p, t.bytes())
		}
	})
}

// fold folds the lanes of v into its first with op.
func (t target) fold(v vec, op func(...operand.Op)) {
	other := t.vec()
	if t.wide() {
		build.VEXTRACTF64X4(operand.U8(1), v, other.AsY())
		op(other.AsY(), v.AsY(), v.AsY())
		build.VEXTRACTF32X4(operand.U8(1), v.AsY(), other.AsX())
	} else {
		build.VEXTRACTF128(operand.U8(1), v, other.AsX())
	}
	op(other.AsX(), v.AsX(), v.AsX())
	for _, order := range []operand.U8{0x4e, 0xb1} {
		build.VPERMILPS(order, v.AsX(), other.AsX())
		op(other.AsX(), v.AsX(), v.AsX())
	}
}

// returnFolded ends a routine that returns the fold of v.
func (t target) returnFolded(v vec, op func(...operand.Op)) {
	t.fold(v, op)
	build.Store(v.AsX(), build.ReturnIndex(0))
	end()
}

// Predicates of VCMPPS.
const (
	notEqual       = operand.U8(0x04) // true of NaN
	notLess        = operand.U8(0x15) // true of NaN
	greaterOrEqual = operand.U8(0x1d) // false of NaN
)
