package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	streams    = 4
	streamRows = 3
	// streamLead is how many bytes before their use the weights of each stream are prefetched.
	streamLead = 768
)

// streamKernel writes an AVX2 function that takes a group from each of several panels in turn. The
// sums rest in memory between their turns.
func streamKernel(t target, f format) {
	TEXT(t.name+"Streams"+f.name, 0, "func(dst *float32, stride int, x *byte, rows int, w *byte, panels, groups int, "+
		"bias *float32, add bool, gap int)")
	Pragma("noescape")
	k := &tile{target: t, format: f, streaming: true, w: Mem{Base: GP64()}, x: Mem{Base: GP64()}, subScales: Mem{Base: GP64()}}
	room := aligned(streams * k.restSize())
	w, column := Load(Param("w"), GP64()), GP64() // column is in bytes
	XORQ(column, column)
	k.eachHeight(streamRows, func() {
		k.label("panel")
		k.startStreams(room, column)
		k.streamGroups(room, w)
		k.storeStreams(room, column)
		ADDQ(U32(4*k.width()), column)
		DECQ(address("panels"))
		JNZ(k.ref("panel"))
		VZEROUPPER()
		RET()
	})
}

// address returns where a parameter lies in the caller's frame.
func address(name string) Mem {
	param, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return param.Addr
}

// restSize is the bytes of one stream's sums.
func (k *tile) restSize() int { return streamRows * 4 * k.width() }

// streamGroups adds a panel of each stream to the sums in room, and moves w to the next panel.
func (k *tile) streamGroups(room Mem, w reg.Register) {
	size := k.width() * (k.header + 4*k.bits*k.blocks)
	x, groups, gap := Load(Param("x"), GP64()), Load(Param("groups"), GP64()), GP64()
	IMUL3Q(U32(size), groups, gap)
	IMULQ(address("gap"), gap)
	SUBQ(U32(size), gap)

	k.label("group")
	rest, left := Mem{Base: GP64()}, GP64()
	LEAQ(room, rest.Base)
	MOVQ(w, k.w.Base)
	MOVQ(U32(streams), left)
	k.label("stream")
	MOVQ(x, k.x.Base)
	for r := range k.rows {
		VMOVUPS(rest.Offset(4*r*k.width()), k.sums[r][0])
	}
	k.group()
	for r := range k.rows {
		VMOVUPS(k.sums[r][0], rest.Offset(4*r*k.width()))
	}
	ADDQ(U32(k.restSize()), rest.Base)
	ADDQ(gap, k.w.Base)
	DECQ(left)
	JNZ(k.ref("stream"))
	MOVQ(k.x.Base, x)
	ADDQ(U32(size), w)
	DECQ(groups)
	JNZ(k.ref("group"))
}

// eachStream visits each stream's outputs in the array that starts at first.
func (k *tile) eachStream(first, column reg.Register, visit func(s int, outputs Mem)) {
	gap := Load(Param("gap"), GP64()) // go vet takes IMUL3Q from an argument for a 4-byte access
	IMUL3Q(U8(4*k.width()), gap, gap)
	ADDQ(column, first)
	for s := range streams {
		visit(s, Mem{Base: first})
		ADDQ(gap, first)
	}
}

func (k *tile) startStreams(room Mem, column reg.Register) {
	bias := Load(Param("bias"), GP64())
	for s := range streams {
		k.zero(k.sums[s][0])
	}
	TESTQ(bias, bias)
	JZ(k.ref("started"))
	k.eachStream(bias, column, func(s int, outputs Mem) { VMOVUPS(outputs, k.sums[s][0]) })
	k.label("started")
	for s := range streams {
		for r := range k.rows {
			VMOVUPS(k.sums[s][0], room.Offset(s*k.restSize()+4*r*k.width()))
		}
	}
}

func (k *tile) storeStreams(room Mem, column reg.Register) {
	store := func(add bool) {
		stride, row, sum := Load(Param("stride"), GP64()), Mem{Base: GP64()}, k.temp[0]
		k.eachStream(Load(Param("dst"), GP64()), column, func(s int, outputs Mem) {
			LEAQ(outputs, row.Base)
			for r := range k.rows {
				if r > 0 {
					LEAQ(row.Idx(stride, 4), row.Base)
				}
				VMOVUPS(room.Offset(s*k.restSize()+4*r*k.width()), sum)
				if add {
					VADDPS(row, sum, sum)
				}
				VMOVUPS(sum, row)
			}
		})
	}
	CMPB(address("add"), U8(0))
	JEQ(k.ref("set"))
	store(true)
	JMP(k.ref("stored"))
	k.label("set")
	store(false)
	k.label("stored")
}
