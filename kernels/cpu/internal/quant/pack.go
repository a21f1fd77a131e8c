package quant

import "github.com/divkv/divkv/kernels"

// These functions move one GGUF block, whose layout package kernels describes, into row i of a group.

func packQ8_0(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.putPlanes(i, src[2:34], g.flip)
}

func packQ4_0(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.putPlanes(i, src[2:18], 0)
}

func packQ5_0(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.putFives(i, src[2:])
}

func packQ5_1(g *group, i int, src []byte) {
	g.putHalf(0, i, src)
	g.putHalf(2, i, src[2:])
	g.putFives(i, src[4:])
}

func packQ4K(g *group, i int, src []byte) { packK(g, i, src, nil, src[16:144]) }
func packQ5K(g *group, i int, src []byte) { packK(g, i, src, src[16:48], src[48:176]) }

func packK(g *group, i int, src, fifth, low []byte) {
	g.putHalf(0, i, src)
	g.putHalf(2, i, src[2:])
	packed := src[4:16]
	var tops uint32
	for b := range 8 {
		scale, offset := packed[b%4]&63, packed[b%4+4]&63
		if b >= 4 {
			scale, offset = packed[b+4]&15|packed[b-4]>>6<<4, packed[b+4]>>4|packed[b]>>6<<4
		}
		g.field(8+b, 1, i)[0] = scale<<2 | offset&3
		tops |= uint32(offset>>2) << (4 * b)

		var q quads
		for j := range q {
			q[j] = le.Uint32(low[b/2*32+4*j:]) >> (b % 2 * 4) & nibbles
			if fifth != nil {
				q[j] |= le.Uint32(fifth[4*j:]) >> b & lowBits << 4
			}
		}
		g.putLevels(b, i, &q)
	}
	le.PutUint32(g.field(4, 4, i), tops)
}

func packQ6K(g *group, i int, src []byte) {
	g.putHalf(0, i, src[208:])
	for s, scale := range src[192:208] {
		g.field(2+s, 1, i)[0] = scale
	}
	for b := range 8 {
		low, high := src[b/4*64+b%2*32:][:32], src[128+b/4*32:][:32]
		var q quads
		for j := range q {
			q[j] = le.Uint32(low[4*j:])>>(b%4/2*4)&nibbles | le.Uint32(high[4*j:])>>(b%4*2)&(3*lowBits)<<4
		}
		g.putLevels(b, i, &q)
	}
}

func (g *group) putHalf(offset, i int, src []byte) {
	le.PutUint16(g.field(offset, 2, i), le.Uint16(src))
}

// putPlanes stores bytes that are already in the order of the planes.
func (g *group) putPlanes(i int, src []byte, flip uint32) {
	planes, stride := kernels.As[uint32](g.planes(0, i)), g.width
	for at := 0; len(src) >= 8; at, src = at+2*stride, src[8:] {
		planes[at], planes[at+stride] = le.Uint32(src)^flip, le.Uint32(src[4:])^flip
	}
}

// putFives stores 32 fifth bits and the 16 bytes of nibbles that follow them.
func (g *group) putFives(i int, src []byte) {
	g.putPlanes(i, src[4:20], 0)
	fifth := spread[src[0]] | spread[src[1]]<<2 | spread[src[2]]<<4 | spread[src[3]]<<6
	le.PutUint32(g.planes(0, i)[16*g.width:], fifth)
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
