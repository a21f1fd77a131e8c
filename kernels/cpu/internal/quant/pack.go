package quant

import "github.com/divkv/divkv/kernels"

// These functions move one GGUF block, whose layout package kernels describes, into row i of a group.

func packQ8_0(g *group, i int, src []byte) {
	b := (*[34]byte)(src)
	g.putHalf(0, i, b[:])
	if g.paired {
		for c := 0; c < blockCols; c += 8 {
			le.PutUint64(g.field(2+c, 8, i), le.Uint64(b[2+c:]))
		}
		return
	}
	flip, planes := uint64(g.flip)<<32|uint64(g.flip), g.writer(i)
	planes.put(0, le.Uint64(b[2:])^flip)
	planes.put(2, le.Uint64(b[10:])^flip)
	planes.put(4, le.Uint64(b[18:])^flip)
	planes.put(6, le.Uint64(b[26:])^flip)
}

func packQ4_0(g *group, i int, src []byte) {
	b := (*[18]byte)(src)
	g.putHalf(0, i, b[:])
	planes := g.writer(i)
	planes.put(0, le.Uint64(b[2:]))
	planes.put(2, le.Uint64(b[10:]))
}

func packQ4_1(g *group, i int, src []byte) {
	b := (*[20]byte)(src)
	g.putHalf(0, i, b[:])
	g.putHalf(2, i, b[2:])
	planes := g.writer(i)
	planes.put(0, le.Uint64(b[4:]))
	planes.put(2, le.Uint64(b[12:]))
}

func packQ5_0(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.writer(i).putFives((*[20]byte)(src[2:]))
}

func packQ5_1(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.putHalf(2, i, src[2:])
	g.writer(i).putFives((*[20]byte)(src[4:]))
}

func packQ4K(g *group, i int, src []byte) {
	g.putScales(i, (*[16]byte)(src))
	planes := g.writer(i)
	for pair := range 4 {
		planes.putNibbles(8*pair, 8*pair+4, (*[32]byte)(src[16+32*pair:]))
	}
}

func packQ5K(g *group, i int, src []byte) {
	g.putScales(i, (*[16]byte)(src))
	planes := g.writer(i)
	for pair := range 4 {
		planes.putNibbles(10*pair, 10*pair+5, (*[32]byte)(src[48+32*pair:]))
	}
	planes.putBits(4, 5, (*[32]byte)(src[16:]))
}

func packQ2K(g *group, i int, src []byte) {
	g.putHalf(0, i, src[80:])
	g.putHalf(2, i, src[82:])
	g.putBytes(4, i, src[:16])
	for half := range 2 {
		g.writer(i).putPairs(8*half, 2, (*[32]byte)(src[16+32*half:]))
	}
}

func packQ3K(g *group, i int, src []byte) {
	scales, planes := kernels.Q3KScales(src), g.writer(i)
	g.putHalf(0, i, src[108:])
	g.putBytes(2, i, kernels.Bytes(scales[:]))
	for half := range 2 {
		planes.putPairs(12*half, 3, (*[32]byte)(src[32+32*half:]))
	}
	planes.putBits(2, 3, (*[32]byte)(src))
}

func packQ6K(g *group, i int, src []byte) {
	g.putHalf(0, i, src[208:])
	g.putBytes(2, i, src[192:208])
	planes := g.writer(i)
	for half := range 2 {
		at, low, high := 24*half, (*[64]byte)(src[64*half:]), (*[32]byte)(src[128+32*half:])
		planes.putNibbles(at, at+12, (*[32]byte)(low[:]))
		planes.putNibbles(at+6, at+18, (*[32]byte)(low[32:]))
		planes.putPairs(at+4, 6, high)
	}
}

func (g *group) putHalf(offset, i int, src []byte) {
	le.PutUint16(g.field(offset, 2, i), le.Uint16(src))
}

// putBytes stores fields of one byte each.
func (g *group) putBytes(offset, i int, src []byte) {
	fields := g.field(offset, 1, i)
	for s, v := range src {
		fields[s*g.width] = v
	}
}

// putScales stores the header of Q4_K and Q5_K.
func (g *group) putScales(i int, src *[16]byte) {
	g.putHalf(0, i, src[:])
	g.putHalf(2, i, src[2:])
	a, b, c := uint64(le.Uint32(src[4:])), uint64(le.Uint32(src[8:])), uint64(le.Uint32(src[12:]))
	scales := a&0x3f3f3f3f | (c&nibbles|a>>2&0x30303030)<<32
	offsets := b&0x3f3f3f3f | (c>>4&nibbles|b>>2&0x30303030)<<32
	small, packed, width := g.field(8, 1, i), scales<<2|offsets&(3*lowBits*bothWords), g.width
	var tops uint32
	for block := range 8 {
		small[block*width] = byte(packed)
		tops = tops>>4 | uint32(offsets>>2)<<28
		packed, offsets = packed>>8, offsets>>8
	}
	le.PutUint32(g.field(4, 4, i), tops)
}

// bothWords repeats a 32-bit constant in 64 bits.
const bothWords = 1<<32 | 1

// exchange swaps the bits of b that are in mask with those of a that lie shift bits higher.
func exchange(a, b uint64, shift uint, mask uint64) (uint64, uint64) {
	differ := (a>>shift ^ b) & mask
	return a ^ differ<<shift, b ^ differ
}

// writer stores one row's planes, which it numbers through the whole group.
type writer struct {
	words  []uint32
	stride int
}

func (g *group) writer(i int) writer { return writer{kernels.As[uint32](g.planes(0, i)), g.width} }

// put stores two planes.
func (w writer) put(plane int, v uint64) {
	w.words[plane*w.stride], w.words[(plane+1)*w.stride] = uint32(v), uint32(v>>32)
}

// putNibbles stores 32 low nibbles in four planes, and the high nibbles in another four.
func (w writer) putNibbles(low, high int, src *[32]byte) {
	a, b := exchange(le.Uint64(src[:]), le.Uint64(src[16:]), 4, nibbles*bothWords)
	w.put(low, a)
	w.put(high, b)
	a, b = exchange(le.Uint64(src[8:]), le.Uint64(src[24:]), 4, nibbles*bothWords)
	w.put(low+2, a)
	w.put(high+2, b)
}

// putPairs stores two planes for each of four blocks, whose planes are step apart. The file has a word
// for each quad and two bits for each block, and transposing gives the reverse.
func (w writer) putPairs(first, step int, src *[32]byte) {
	quads := func(j int) uint64 { return uint64(le.Uint32(src[4*j:])) | uint64(le.Uint32(src[4*j+16:]))<<32 }
	h0, h2 := exchange(quads(0), quads(2), 4, nibbles*bothWords)
	h1, h3 := exchange(quads(1), quads(3), 4, nibbles*bothWords)
	h0, h1 = exchange(h0, h1, 2, 0x33333333*bothWords)
	h2, h3 = exchange(h2, h3, 2, 0x33333333*bothWords)
	w.put(first, h0)
	w.put(first+step, h1)
	w.put(first+2*step, h2)
	w.put(first+3*step, h3)
}

// putBits is like putPairs, for one plane of each of eight blocks.
func (w writer) putBits(first, step int, src *[32]byte) {
	var bits [8]uint64
	for j := range 4 {
		bits[j], bits[j+4] = exchange(uint64(le.Uint32(src[4*j:])), uint64(le.Uint32(src[16+4*j:])), 4, nibbles)
	}
	for b := 0; b < 8; b += 4 {
		f0, f2 := exchange(bits[b], bits[b+2], 2, 0x33333333)
		f1, f3 := exchange(bits[b+1], bits[b+3], 2, 0x33333333)
		bits[b], bits[b+1] = exchange(f0, f1, 1, 0x55555555)
		bits[b+2], bits[b+3] = exchange(f2, f3, 1, 0x55555555)
	}
	for b, plane := range bits {
		w.words[(first+step*b)*w.stride] = uint32(plane)
	}
}

// putFives stores 32 fifth bits and the 16 bytes of nibbles that follow them.
func (w writer) putFives(src *[20]byte) {
	w.put(0, le.Uint64(src[4:]))
	w.put(2, le.Uint64(src[12:]))
	w.words[4*w.stride] = spread[src[0]] | spread[src[1]]<<2 | spread[src[2]]<<4 | spread[src[3]]<<6
}

// spread moves the fifth bits of two quads to the two lowest bits of four bytes.
var spread = func() (table [256]uint32) {
	for v := range table {
		for bit := range 8 {
			table[v] |= uint32(v>>bit&1) << (bit%4*8 + bit/4)
		}
	}
	return table
}()
