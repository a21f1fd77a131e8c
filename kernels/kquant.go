package kernels

import "math"

// Blocks of 256 numbers, whose groups have small integer scales under one half-precision scale.
//
// Q4_K and Q5_K have eight groups of 32. Bytes 0 to 3 are the scales of the groups' scales and of
// their offsets, 4 to 15 hold six bits of each, and the last 128 hold the low four bits: 32 bytes for
// each pair of groups. Between them Q5_K has 32 bytes, whose bit g is the fifth bit in group g.
//
// Q6_K has sixteen groups of 16: 128 bytes of low four bits, 64 of high two bits, a signed byte of
// scale for each group, and then the block's scale.

func decodeQ4K(dst []float32, src []byte) { decodeK(dst, src, nil) }
func decodeQ5K(dst []float32, src []byte) { decodeK(dst, src, src[16:48]) }
func encodeQ4K(dst []byte, src []float32) { encodeK(dst, src, nil) }
func encodeQ5K(dst []byte, src []float32) { encodeK(dst, src, dst[16:48]) }

func decodeK(dst []float32, src, fifth []byte) {
	packed, nibbles := src[4:16], src[len(src)-128:]
	for g := range 8 {
		s, m := packed[g%4]&63, packed[g%4+4]&63
		if g >= 4 {
			s, m = packed[g+4]&15|packed[g-4]>>6<<4, packed[g+4]>>4|packed[g]>>6<<4
		}
		scale, offset := getHalf(src)*float32(s), getHalf(src[2:])*float32(m)
		for i := range 32 {
			q := nibbles[g/2*32+i] >> (g % 2 * 4) & 15
			if fifth != nil {
				q |= fifth[i] >> g & 1 << 4
			}
			dst[g*32+i] = float32(scale*float32(q)) - offset
		}
	}
}

func encodeK(dst []byte, src []float32, fifth []byte) {
	clear(dst)
	top := 15
	if fifth != nil {
		top = 31
	}
	var scales, offsets [8]float32
	for g := range 8 {
		scales[g], offsets[g] = groupRange(src[g*32:][:32], top)
	}
	putHalf(dst, extreme(scales[:])/63)
	putHalf(dst[2:], extreme(offsets[:])/63)
	packed, nibbles := dst[4:16], dst[len(dst)-128:]
	for g := range 8 {
		s, m := byte(level(scales[g], getHalf(dst), 0, 63)), byte(level(offsets[g], getHalf(dst[2:]), 0, 63))
		if g < 4 {
			packed[g], packed[g+4] = s, m
		} else {
			packed[g+4] = s&15 | m<<4
			packed[g-4] |= s >> 4 << 6
			packed[g] |= m >> 4 << 6
		}
		scale, offset := getHalf(dst)*float32(s), float32(getHalf(dst[2:])*float32(m))
		for i, v := range src[g*32:][:32] {
			q := byte(level(v+offset, scale, 0, top))
			nibbles[g/2*32+i] |= q & 15 << (g % 2 * 4)
			if fifth != nil {
				fifth[i] |= q >> 4 << g
			}
		}
	}
}

// groupRange returns the scale and the offset, which is subtracted, under which levels 0 to top cover src.
func groupRange(src []float32, top int) (scale, offset float32) {
	low, high := bounds(src)
	offset = max(-low, 0)
	return (high + offset) / float32(top), offset
}

// sixBits locates number i of a Q6_K block: the byte and shift of its low and of its high bits.
func sixBits(i int) (low, lowShift, high, highShift int) {
	half, quarter := i/128, i%128/32
	return half*64 + i%64, quarter / 2 * 4, 128 + half*32 + i%32, quarter * 2
}

func decodeQ6K(dst []float32, src []byte) {
	scale := getHalf(src[208:])
	for i := range dst {
		low, lowShift, high, highShift := sixBits(i)
		q := src[low]>>lowShift&15 | src[high]>>highShift&3<<4
		dst[i] = scale * float32(int8(src[192+i/16])) * float32(int(q)-32)
	}
}

func encodeQ6K(dst []byte, src []float32) {
	clear(dst)
	var scales [16]float32
	for g := range scales {
		scales[g] = extreme(src[g*16:][:16]) / -32
	}
	putHalf(dst[208:], extreme(scales[:])/127)
	unit := getHalf(dst[208:])
	for g, scale := range scales {
		s := level(scale, unit, -127, 127)
		dst[192+g] = byte(s)
		for i := g * 16; i < g*16+16; i++ {
			q := byte(level(src[i], unit*float32(s), -32, 31) + 32)
			low, lowShift, high, highShift := sixBits(i)
			dst[low] |= q & 15 << lowShift
			dst[high] |= q >> 4 << highShift
		}
	}
}

// level returns the multiple of scale, from low to high, that is nearest to v.
func level(v, scale float32, low, high int) int {
	return min(max(int(math.RoundToEven(float64(v*inverse(scale)))), low), high)
}
