package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// fileRows addresses a block in each of eight consecutive rows, as a file has them.
type fileRows struct{ first, fifth, stride, triple reg.Register }

func (f fileRows) row(i, offset int) Mem {
	m := Mem{Base: []reg.Register{f.first, f.fifth}[i/4], Disp: offset}
	return []Mem{m, m.Idx(f.stride, 1), m.Idx(f.stride, 2), m.Idx(f.triple, 1)}[i%4]
}

// halves returns the 16 bits at offset in each row.
func (f fileRows) halves(offset int) reg.VecVirtual {
	v := XMM()
	VMOVD(f.row(0, offset), v)
	for i := 1; i < 8; i++ {
		VPINSRW(U8(i), f.row(i, offset), v, v)
	}
	return v
}

// planes transposes the four 32-bit words at offset in each row.
func (f fileRows) planes(offset int) (planes [4]reg.VecVirtual) {
	var rows, pairs [4]reg.VecVirtual
	for i := range 4 {
		rows[i], pairs[i], planes[i] = YMM(), YMM(), YMM()
		VMOVDQU(f.row(i, offset), rows[i].AsX())
		VINSERTI128(U8(1), f.row(i+4, offset), rows[i], rows[i])
	}
	for i := 0; i < 4; i += 2 {
		VPUNPCKLDQ(rows[i+1], rows[i], pairs[i])
		VPUNPCKHDQ(rows[i+1], rows[i], pairs[i+1])
	}
	for i := range 2 {
		VPUNPCKLQDQ(pairs[i+2], pairs[i], planes[2*i])
		VPUNPCKHQDQ(pairs[i+2], pairs[i], planes[2*i+1])
	}
	return planes
}

// spreadFifths moves bit 4j+c of each lane to bit 8c+j. That rotates the five bits of a bit's
// index, which is four exchanges of two of them.
func spreadFifths(v reg.VecVirtual) {
	for _, pair := range [][2]int{{0, 3}, {0, 1}, {0, 4}, {0, 2}} {
		low, high := 1<<pair[0], 1<<pair[1]
		var mask uint32
		for bit := range 32 {
			if bit&low != 0 && bit&high == 0 {
				mask |= 1 << bit
			}
		}
		differ := YMM()
		VPSRLD(U8(high-low), v, differ)
		VPXOR(v, differ, differ)
		VPAND(splat(mask), differ, differ)
		VPXOR(differ, v, v)
		VPSLLD(U8(high-low), differ, differ)
		VPXOR(differ, v, v)
	}
}

// packer writes the AVX2 function that moves eight rows of a type with one block in a group.
func packer(f format) {
	TEXT("packRows"+f.name, NOSPLIT, "func(panel, src *byte, groups, width, row int, flip uint32)")
	Pragma("noescape")
	size := f.header + 4*f.bits
	panel, groups, width := Load(Param("panel"), GP64()), Load(Param("groups"), GP64()), Load(Param("width"), GP64())
	row, groupSize, ahead := Load(Param("row"), GP64()), GP64(), GP64()
	file := fileRows{Load(Param("src"), GP64()), GP64(), GP64(), GP64()}
	IMUL3Q(U8(size), width, groupSize)
	IMUL3Q(U8(size), groups, file.stride)
	IMUL3Q(U8(3*size), groups, file.triple)
	LEAQ(Mem{Base: file.first, Index: file.stride, Scale: 8}, ahead)
	flip := YMM()
	VBROADCASTSS(address("flip"), flip)

	Label("group")
	for offset := 0; offset < 8*size; offset += cacheLine {
		PREFETCHT0(Mem{Base: ahead, Disp: offset})
	}
	LEAQ(Mem{Base: file.first, Index: file.stride, Scale: 4}, file.fifth)
	field := GP64()
	MOVQ(panel, field)
	put := func(v reg.Register, size uint8) {
		VMOVDQU(v, Mem{Base: field, Index: row, Scale: size})
		LEAQ(Mem{Base: field, Index: width, Scale: size}, field)
	}
	for offset := 0; offset < f.header; offset += 2 {
		put(file.halves(offset), 2)
	}
	for offset := size - 16*(f.bits/4); offset < size; offset += 16 {
		for _, plane := range file.planes(offset) {
			if f.bits == 8 {
				VPXOR(flip, plane, plane)
			}
			put(plane, 4)
		}
	}
	if f.bits == 5 {
		fifths := file.planes(f.header)[0]
		spreadFifths(fifths)
		put(fifths, 4)
	}
	ADDQ(groupSize, panel)
	ADDQ(U32(size), file.first)
	ADDQ(U32(8*size), ahead)
	DECQ(groups)
	JNZ(LabelRef("group"))
	VZEROUPPER()
	RET()
}
