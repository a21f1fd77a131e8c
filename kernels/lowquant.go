package kernels

// The K types of under four bits. A block of 256 numbers has sixteen groups of 16, and 64 bytes that
// hold each number's low two bits.
//
// Q2_K has a byte for each group, with its scale in the low nibble and its offset in the high one;
// then the 64 bytes; then the half-precision units of the scales and of the offsets.
//
// Q3_K has 32 bytes, whose bit b is the third bit of numbers 32b to 32b+31; then the 64 bytes; then
// six bits of scale for each group, in 12 bytes; then the scales' half-precision unit.

// twoBits locates the low two bits of number i among the 64 bytes.
func twoBits(i int) (at, shift int) { return i/128*32 + i%32, i % 128 / 32 * 2 }

func decodeQ2K(dst []float32, src []byte) {
	for g, packed := range src[:16] {
		scale, offset := getHalf(src[80:])*float32(packed&15), float32(getHalf(src[82:])*float32(packed>>4))
		for i := g * 16; i < g*16+16; i++ {
			at, shift := twoBits(i)
			dst[i] = float32(scale*float32(src[16+at]>>shift&3)) - offset
		}
	}
}

func encodeQ2K(dst []byte, src []float32) {
	clear(dst)
	var scales, offsets [16]float32
	for g := range scales {
		scales[g], offsets[g] = groupRange(src[g*16:][:16], 3)
	}
	putHalf(dst[80:], extreme(scales[:])/15)
	putHalf(dst[82:], extreme(offsets[:])/15)
	for g := range scales {
		s, m := level(scales[g], getHalf(dst[80:]), 0, 15), level(offsets[g], getHalf(dst[82:]), 0, 15)
		dst[g] = byte(s | m<<4)
		scale, offset := getHalf(dst[80:])*float32(s), float32(getHalf(dst[82:])*float32(m))
		for i := g * 16; i < g*16+16; i++ {
			at, shift := twoBits(i)
			dst[16+at] |= byte(level(src[i]+offset, scale, 0, 3)) << shift
		}
	}
}

// Q3KScales returns the scale of each group of a Q3_K block, in the block's unit.
func Q3KScales(block []byte) (scales [16]int8) {
	for g := range scales {
		low, high := block[96+g%8]>>(g/8*4)&15, block[104+g%4]>>(g/4*2)&3
		scales[g] = int8(low|high<<4) - 32
	}
	return scales
}

func decodeQ3K(dst []float32, src []byte) {
	for g, s := range Q3KScales(src) {
		scale := getHalf(src[108:]) * float32(s)
		for i := g * 16; i < g*16+16; i++ {
			at, shift := twoBits(i)
			q := src[32+at]>>shift&3 | src[i%32]>>(i/32)&1<<2
			dst[i] = scale * float32(int(q)-4)
		}
	}
}

func encodeQ3K(dst []byte, src []float32) {
	clear(dst)
	var scales [16]float32
	for g := range scales {
		scales[g] = extreme(src[g*16:][:16]) / -4
	}
	putHalf(dst[108:], extreme(scales[:])/31)
	unit := getHalf(dst[108:])
	for g, scale := range scales {
		s := level(scale, unit, -31, 31)
		dst[96+g%8] |= byte(s+32) & 15 << (g / 8 * 4)
		dst[104+g%4] |= byte(s+32) >> 4 << (g / 4 * 2)
		for i := g * 16; i < g*16+16; i++ {
			q := byte(level(src[i], unit*float32(s), -4, 3) + 4)
			at, shift := twoBits(i)
			dst[32+at] |= q & 3 << shift
			dst[i%32] |= q >> 2 << (i / 32)
		}
	}
}
