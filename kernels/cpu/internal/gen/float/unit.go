package main

import (
	b "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// line is the size of a cache line in bytes.
const line = 64

// unit is a set of vector registers, and the shapes of kernel that fill it.
type unit struct {
	name       string
	spec       reg.Spec
	lanes      int // float32s in a register
	dotTokens  int
	tileTokens int
}

var (
	avx2   = unit{"AVX2", reg.S256, 8, 3, 6}
	avx512 = unit{"AVX512", reg.S512, 16, 6, 12}
)

func (u unit) bytes() int { return 4 * u.lanes }

// v returns register i. Registers are named by hand because avo cannot see into encoded bytes.
func (u unit) v(i int) reg.VecPhysical { return vector(i, u.spec) }

func vector(i int, spec reg.Spec) reg.VecPhysical {
	return reg.Vector.Lookup(reg.Index(i), spec).(reg.VecPhysical)
}

// format is a type of weight.
type format struct {
	name  string
	bytes int
}

var (
	f32  = format{"F32", 4}
	f16  = format{"F16", 2}
	bf16 = format{"BF16", 2}
)

// load widens one register of weights to float32.
func (f format) load(src operand.Mem, dst reg.VecPhysical) {
	switch f {
	case f32:
		b.VMOVUPS(src, dst)
	case f16:
		b.VCVTPH2PS(src, dst)
	case bf16:
		b.VPMOVZXWD(src, dst)
		b.VPSLLD(operand.U8(16), dst, dst)
	}
}

func begin(name, parameters string) {
	b.TEXT(name, b.NOSPLIT, "func"+parameters)
	b.Pragma("noescape")
}

func end() {
	b.VZEROUPPER()
	b.RET()
}

func param(name string) reg.Register { return b.Load(b.Param(name), b.GP64()) }

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func advance(r reg.Register, n int) { b.ADDQ(operand.I32(int32(n)), r) }

// repeat runs body count times, which is at least once, and leaves count zero.
func repeat(label string, count reg.Register, body func()) {
	b.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(32)}})
	b.Label(label)
	body()
	b.DECQ(count)
	b.JNZ(operand.LabelRef(label))
}

// strided addresses rows that lie a run-time number of bytes apart, with one base for every three.
type strided struct {
	bases  []reg.Register
	stride reg.Register
}

func newStrided(first, stride reg.Register, rows int) strided {
	s := strided{[]reg.Register{first}, stride}
	for i := 3; i < rows; i += 3 {
		next := b.GP64()
		b.LEAQ(s.row(i-1), next)
		b.ADDQ(stride, next)
		s.bases = append(s.bases, next)
	}
	return s
}

func (s strided) row(i int) operand.Mem {
	if i%3 == 0 {
		return at(s.bases[i/3], 0)
	}
	return operand.Mem{Base: s.bases[i/3], Index: s.stride, Scale: uint8(i % 3)}
}

func (s strided) advance(n int) {
	for _, base := range s.bases {
		advance(base, n)
	}
}
