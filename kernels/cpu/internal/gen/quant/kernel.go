package main

import (
	"fmt"
	"math/bits"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tile writes the loops for one number of rows of activations.
type tile struct {
	target
	format
	rows      int
	streaming bool // prefetch at a fixed lead, and not through ahead

	w, x      Mem          // the next weights and activations
	rests     Mem          // the next rest of a split weight
	restAhead Mem          // and the next to prefetch
	subScales Mem          // a K type's next small scales
	dst, bias Mem          // of the panel
	stride    reg.Register // of dst, in bytes
	panels    reg.Register
	ahead     Mem          // the next weights to prefetch
	step      reg.Register // bytes from one prefetch to the next
	spill     Mem          // what a K type's header expands to

	sums, dots  [tileRows][]reg.VecPhysical // float32 and integer, for each row and vector
	weight, aux []reg.VecPhysical           // for each vector
	temp        []reg.VecPhysical
	held        map[uint32]reg.VecPhysical // constants that have a register
}

const kernelParameters = "(dst *float32, stride int, x *byte, rows int, w *byte, panels, groups int, " +
	"bias *float32, add bool, ahead, step int)"

// kernel writes one function, which branches on the number of rows.
func kernel(t target, f format) {
	parameters := kernelParameters
	if f.rest {
		parameters = strings.TrimSuffix(parameters, ")") + ", rest *byte, restAhead int)"
	}
	TEXT(t.name+f.name, 0, "func"+parameters)
	Pragma("noescape")
	k := &tile{
		target: t, format: f,
		w: Mem{Base: Load(Param("w"), GP64())}, x: Mem{Base: GP64()}, subScales: Mem{Base: GP64()},
		dst: Mem{Base: Load(Param("dst"), GP64())}, bias: Mem{Base: Load(Param("bias"), GP64())},
		stride: Load(Param("stride"), GP64()), panels: Load(Param("panels"), GP64()),
	}
	if f.rest {
		k.rests = Mem{Base: Load(Param("rest"), GP64())}
		k.restAhead = Mem{Base: Load(Param("restAhead"), GP64())}
		ADDQ(k.rests.Base, k.restAhead.Base)
	}
	SHLQ(U8(2), k.stride)
	k.ahead, k.step = Mem{Base: Load(Param("ahead"), GP64())}, Load(Param("step"), GP64())
	ADDQ(k.w.Base, k.ahead.Base)
	k.eachHeight(tileRows, k.panelLoop)
}

// aligned returns room on the stack that starts on a cache line.
func aligned(size int) Mem {
	m := Mem{Base: GP64()}
	LEAQ(AllocLocal(size+cacheLine).Offset(cacheLine-1), m.Base)
	ANDQ(I8(-cacheLine), m.Base)
	return m
}

// eachHeight writes a loop, which starts at the label "panel", for each number of rows, and the branch to it.
func (k *tile) eachHeight(most int, loop func()) {
	if k.blocks > 1 {
		k.spill = aligned(3 * 4 * k.width())
	}
	k.assignRegisters()
	rows := Load(Param("rows"), GP64())
	for k.rows = 1; k.rows < most; k.rows++ {
		CMPQ(rows, U8(k.rows))
		JEQ(k.ref("panel"))
	}
	for k.rows = most; k.rows > 0; k.rows-- {
		loop()
	}
}

func (k *tile) assignRegisters() {
	free := k.registers()
	take := func() (taken []reg.VecPhysical) {
		taken, free = free[:k.vectors], free[k.vectors:]
		return taken
	}
	for r := range tileRows {
		k.sums[r], k.dots[r] = take(), take()
	}
	k.weight, k.aux, k.temp = take(), take(), take()
	k.held = map[uint32]reg.VecPhysical{}
	for i, v := range k.hotConstants() {
		if i < len(free) {
			k.held[v] = free[i]
			VMOVUPS(splat(v), free[i])
		}
	}
}

// constant returns a vector with v in every lane.
func (k *tile) constant(v uint32) Op {
	if r, ok := k.held[v]; ok {
		return r
	}
	return splat(v)
}

func (k *tile) ref(name string) LabelRef { return LabelRef(fmt.Sprint(name, k.rows)) }
func (k *tile) label(name string)        { Label(string(k.ref(name))) }

// across returns vector v of an array at m, which has size bytes for each row of the panel.
func (k *tile) across(m Mem, size, v int) Mem { return m.Offset(v * k.lanes * size) }

func (k *tile) panelLoop() {
	k.label("panel")
	k.startSums()
	Load(Param("x"), k.x.Base)
	groups := Load(Param("groups"), GP64())
	k.label("group")
	k.group()
	DECQ(groups)
	JNZ(k.ref("group"))
	k.storeSums()
	ADDQ(U32(4*k.width()), k.dst.Base)
	DECQ(k.panels)
	JNZ(k.ref("panel"))
	VZEROUPPER()
	RET()
}

func (k *tile) group() {
	header, planes := k.header*k.width(), 4*k.bits*k.width()
	if k.blocks == 1 {
		k.prefetch(header + planes)
		k.block(k.w.Offset(header))
		ADDQ(U32(header+planes), k.w.Base)
		if k.rest {
			k.passRest()
		}
		return
	}
	k.prefetch(header)
	k.expandHeader()
	ADDQ(U32(header), k.w.Base)
	blocks := GP64()
	MOVQ(U32(k.blocks), blocks)
	k.label("block")
	k.prefetch(planes)
	k.block(k.w)
	ADDQ(U32(planes), k.w.Base)
	ADDQ(U32(len(k.starts)*k.width()), k.subScales.Base)
	DECQ(blocks)
	JNZ(k.ref("block"))
}

// prefetch asks for as many lines as size bytes have, step bytes apart.
func (k *tile) prefetch(size int) {
	if k.streaming {
		for offset := 0; offset < size; offset += cacheLine {
			PREFETCHT0(k.w.Offset(streamLead + offset))
		}
		return
	}
	k.prefetchAt(k.ahead, size)
}

func (k *tile) prefetchAt(ahead Mem, size int) {
	for ; size >= 2*cacheLine; size -= 2 * cacheLine {
		PREFETCHT0(ahead)
		PREFETCHT0(ahead.Idx(k.step, 1))
		LEAQ(ahead.Idx(k.step, 2), ahead.Base)
	}
	if size > 0 {
		PREFETCHT0(ahead)
	}
	if size > cacheLine {
		PREFETCHT0(ahead.Idx(k.step, 1))
	}
	if size > 0 {
		part := GP64()
		IMUL3Q(U32(size), k.step, part)
		SHRQ(U8(bits.TrailingZeros(cacheLine)), part)
		ADDQ(part, ahead.Base)
	}
}

// eachOutput visits the panel's vectors in dst.
func (k *tile) eachOutput(visit func(sum reg.VecPhysical, out Mem)) {
	row := Mem{Base: GP64()}
	MOVQ(k.dst.Base, row.Base)
	for r := range k.rows {
		if r > 0 {
			ADDQ(k.stride, row.Base)
		}
		for v, sum := range k.sums[r] {
			visit(sum, k.across(row, 4, v))
		}
	}
}

func (k *tile) startSums() {
	for _, sum := range k.sums[0] {
		k.zero(sum)
	}
	TESTQ(k.bias.Base, k.bias.Base)
	JZ(k.ref("started"))
	for v, sum := range k.sums[0] {
		VMOVUPS(k.across(k.bias, 4, v), sum)
	}
	ADDQ(U32(4*k.width()), k.bias.Base)
	k.label("started")
	for r := 1; r < k.rows; r++ {
		for v, sum := range k.sums[r] {
			VMOVAPS(k.sums[0][v], sum)
		}
	}
	k.eachOutput(func(_ reg.VecPhysical, out Mem) { PREFETCHT0(out) })
}

func (k *tile) storeSums() {
	add := Load(Param("add"), GP8())
	TESTB(add, add)
	JZ(k.ref("store"))
	k.eachOutput(func(sum reg.VecPhysical, out Mem) { VADDPS(out, sum, sum) })
	k.label("store")
	k.eachOutput(func(sum reg.VecPhysical, out Mem) { VMOVUPS(sum, out) })
}
