package quant

import (
	"encoding/binary"
	"math"

	"github.com/divkv/divkv/kernels"
)

// A weight is stored as panels of several rows, so that each 32-bit lane of a vector belongs to one
// output and no kernel adds across lanes. A panel is a series of groups, and a group holds the bits
// of one GGUF block of each row: a header, then the levels of each 32 columns.
//
// Every field is an array with one element for each row. The headers are:
//
//	Q8_0, Q4_0, Q5_0  half scale
//	IQ4_NL            the same
//	Q4_1, Q5_1        half scale, half minimum
//	Q2_K              half unit of scales, half unit of offsets, and 16 bytes: an offset above a scale
//	Q4_K, Q5_K        half unit of scales, half unit of offsets, uint32 with the top four bits of
//	                  each offset, and 8 bytes: a scale, above the low two bits of its offset
//	Q3_K, Q6_K        half unit of scales, and 16 signed bytes of scale
//
// The levels of 32 columns take as many uint32 planes as a level has bits. Call columns 4j to 4j+3
// quad j. With 8 bits, plane j is quad j. With 4 to 6, plane j%4 has the quad's low four bits, in the
// high nibbles if j > 3, and the planes from 4 on have the remaining bits of quad after quad, from
// the bottom of each byte up. With 2 or 3, planes 0 and 1 have the low two bits in that way, and
// plane 2 the third.
//
// gen/quant describes the same layout to the assembler.

const (
	blockCols = 32
	nibbles   = 0x0f0f0f0f
	lowBits   = 0x01010101
	signBits  = 0x80808080
)

var le = binary.LittleEndian

// format is how one type is laid out.
type format struct {
	bits   int // of a level
	header int // bytes for each row
	blocks int // of 32 columns in a group
	// centre is the level that stands for zero, or 0 if there are minima or a table.
	centre int32
	// table, unless nil, has the level that each nibble stands for.
	table *[16]int8
	// pack stores one GGUF block as row i of a group.
	pack func(g *group, i int, src []byte)
}

var iq4Levels = kernels.IQ4Levels()

var formats = map[kernels.DType]*format{
	kernels.Q8_0:   {bits: 8, header: 2, blocks: 1, centre: 128, pack: packQ8_0},
	kernels.Q4_0:   {bits: 4, header: 2, blocks: 1, centre: 8, pack: packQ4_0},
	kernels.Q5_0:   {bits: 5, header: 2, blocks: 1, centre: 16, pack: packQ5_0},
	kernels.Q5_1:   {bits: 5, header: 4, blocks: 1, pack: packQ5_1},
	kernels.Q4_K:   {bits: 4, header: 16, blocks: 8, pack: packQ4K},
	kernels.Q5_K:   {bits: 5, header: 16, blocks: 8, pack: packQ5K},
	kernels.Q6_K:   {bits: 6, header: 18, blocks: 8, centre: 32, pack: packQ6K},
	kernels.Q4_1:   {bits: 4, header: 4, blocks: 1, pack: packQ4_1},
	kernels.Q2_K:   {bits: 2, header: 20, blocks: 8, pack: packQ2K},
	kernels.Q3_K:   {bits: 3, header: 18, blocks: 8, centre: 4, pack: packQ3K},
	kernels.IQ4_NL: {bits: 4, header: 2, blocks: 1, table: &iq4Levels, pack: packQ4_0},
}

// layout is a format as one instruction set wants it.
type layout struct {
	*format
	dtype kernels.DType
	width int // rows in a panel
	// flip is XORed onto a quad of Q8_0 as it is stored. VNNI wants signBits, which makes the levels
	// unsigned as those of the other types are.
	flip uint32
	// paired says that a field of Q8_0's levels has two quads of each row, as ARM's matrix product wants.
	paired bool
}

// groupSize returns the bytes of a group.
func (l *layout) groupSize() int { return l.width * (l.header + 4*l.bits*l.blocks) }

// group is a view of one group's bytes.
type group struct {
	*layout
	data []byte
}

// field returns the bytes from row i's element on, of the field that follows offset bytes of each
// row and has elements of the given size.
func (g *group) field(offset, size, i int) []byte { return g.data[offset*g.width+size*i:] }

// planes returns the bytes from row i's element of a block's first plane on.
func (g *group) planes(block, i int) []byte { return g.field(g.header+4*g.bits*block, 4, i) }

// levels reads a block's levels, less the format's centre.
func (g *group) levels(dst *[blockCols]int8, block, i int) {
	planes, stride, out := g.planes(block, i), 4*g.width, kernels.Bytes(dst[:])
	if g.bits == 8 && g.paired {
		for c := 0; c < blockCols; c += 8 {
			copy(out[c:c+8], g.field(g.header+c, 8, i))
		}
		return
	}
	if g.bits == 8 {
		for j := range 8 {
			le.PutUint32(out[4*j:], le.Uint32(planes[j*stride:])^g.flip)
		}
		return
	}
	// packed returns quad j of the planes from first on, which have that many bits of each level.
	packed := func(first, bits, j int) uint32 {
		return le.Uint32(planes[(first+j*bits/8)*stride:]) >> (j * bits % 8) & (lowBits<<bits - lowBits)
	}
	for j := range 8 {
		var quad uint32
		var low int // bits that it has so far, and planes that they took
		if g.bits < 4 {
			quad, low = packed(0, 2, j), 2
		} else {
			quad, low = le.Uint32(planes[j%4*stride:])>>(j/4*4)&nibbles, 4
		}
		if g.bits > low {
			quad |= packed(low, g.bits-low, j) << low
		}
		// The sign bits keep a borrow from crossing into the next byte.
		le.PutUint32(out[4*j:], ((quad|signBits)-uint32(g.centre)*lowBits)^signBits)
	}
	if g.table != nil {
		for c, nibble := range dst {
			dst[c] = g.table[nibble]
		}
	}
}

// scaling is what a level is multiplied by, and what is then added.
type scaling struct{ scale, minimum float32 }

// scales returns the scalings of a block's first and last 16 levels.
func (g *group) scales(block, i int) (first, last scaling) {
	unit := half(g.field(0, 2, i))
	switch g.dtype {
	case kernels.Q4_1, kernels.Q5_1:
		first = scaling{unit, half(g.field(2, 2, i))}
	case kernels.Q4_K, kernels.Q5_K:
		packed := uint32(g.field(8+block, 1, i)[0])
		offset := le.Uint32(g.field(4, 4, i))>>(4*block)&15<<2 | packed&3
		first = scaling{unit * float32(packed>>2), -float32(half(g.field(2, 2, i)) * float32(offset))}
	case kernels.Q2_K:
		a, b, offsetUnit := g.field(4+2*block, 1, i)[0], g.field(5+2*block, 1, i)[0], -half(g.field(2, 2, i))
		return scaling{unit * float32(a&15), offsetUnit * float32(a>>4)}, scaling{unit * float32(b&15), offsetUnit * float32(b>>4)}
	case kernels.Q3_K, kernels.Q6_K:
		a, b := int8(g.field(2+2*block, 1, i)[0]), int8(g.field(3+2*block, 1, i)[0])
		return scaling{scale: unit * float32(a)}, scaling{scale: unit * float32(b)}
	default:
		first = scaling{scale: unit}
	}
	return first, first
}

// half reads an IEEE half-precision number.
func half(b []byte) float32 {
	h := uint32(le.Uint16(b))
	sign, rest := h&0x8000<<16, h&0x7fff
	switch {
	case rest >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | rest<<13)
	case rest < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}
