package kernels

import "math"

// Blocks of 32 numbers. Each starts with a half-precision scale. In the 4- and 5-bit types, byte i
// of the last 16 holds the low four bits of numbers i and i+16, and the 32 bits before them hold
// each number's fifth. Products are converted before they are added, so that no processor fuses them.

func decodeQ8_0(dst []float32, src []byte) {
	scale := getHalf(src)
	for i, q := range src[2:34] {
		dst[i] = scale * float32(int8(q))
	}
}

func encodeQ8_0(dst []byte, src []float32) {
	var top uint32
	for _, v := range src {
		top = max(top, math.Float32bits(v)&^signBit)
	}
	scale := math.Float32frombits(top) / 127
	putHalf(dst, scale)
	inv := inverse(scale)
	const belowHalf = 0x3effffff // adding it and truncating rounds halves away from zero
	dst = dst[2:][:len(src)]
	for i, v := range src {
		v = float32(v * inv)
		dst[i] = byte(int32(v + math.Float32frombits(math.Float32bits(v)&signBit|belowHalf)))
	}
}

func decodeQ4_0(dst []float32, src []byte) {
	scale := getHalf(src)
	for i, b := range src[2:18] {
		dst[i], dst[i+16] = scale*float32(int(b&15)-8), scale*float32(int(b>>4)-8)
	}
}

func encodeQ4_0(dst []byte, src []float32) {
	packNibbles(dst[2:], symmetric(dst, src, 8))
}

func decodeQ4_1(dst []float32, src []byte) {
	scale, low := getHalf(src), getHalf(src[2:])
	for i, b := range src[4:20] {
		dst[i], dst[i+16] = float32(scale*float32(b&15))+low, float32(scale*float32(b>>4))+low
	}
}

func encodeQ4_1(dst []byte, src []float32) {
	packNibbles(dst[4:], affine(dst, src, 15))
}

// IQ4Levels returns the multiple of its block's scale that each nibble of IQ4_NL stands for.
func IQ4Levels() [16]int8 {
	return [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
}

func decodeIQ4NL(dst []float32, src []byte) {
	scale, levels := getHalf(src), IQ4Levels()
	for i, b := range src[2:18] {
		dst[i], dst[i+16] = scale*float32(levels[b&15]), scale*float32(levels[b>>4])
	}
}

func encodeIQ4NL(dst []byte, src []float32) {
	levels := IQ4Levels()
	putHalf(dst, extreme(src)/float32(levels[0]))
	inv := inverse(getHalf(dst))
	var q [32]uint8
	for i, v := range src {
		for q[i] < 15 && 2*v*inv > float32(levels[q[i]])+float32(levels[q[i]+1]) {
			q[i]++
		}
	}
	packNibbles(dst[2:], q)
}

func decodeQ5_0(dst []float32, src []byte) {
	scale := getHalf(src)
	for i, q := range unpackFives(src[2:]) {
		dst[i] = scale * float32(int(q)-16)
	}
}

func encodeQ5_0(dst []byte, src []float32) {
	packFives(dst[2:], symmetric(dst, src, 16))
}

func decodeQ5_1(dst []float32, src []byte) {
	scale, low := getHalf(src), getHalf(src[2:])
	for i, q := range unpackFives(src[4:]) {
		dst[i] = float32(scale*float32(q)) + low
	}
}

func encodeQ5_1(dst []byte, src []float32) {
	packFives(dst[4:], affine(dst, src, 31))
}

// affine stores a scale and a minimum that map the numbers' range to 0 to top, and returns the levels.
func affine(dst []byte, src []float32, top float32) (q [32]uint8) {
	low, high := bounds(src)
	scale := (high - low) / top
	putHalf(dst, scale)
	putHalf(dst[2:], low)
	inv := inverse(scale)
	for i, v := range src {
		q[i] = min(uint8(float32((v-low)*inv)+0.5), uint8(top))
	}
	return q
}

// symmetric stores a scale that maps the number furthest from zero to -mid, and returns the levels.
func symmetric(dst []byte, src []float32, mid float32) (q [32]uint8) {
	scale := extreme(src) / -mid
	putHalf(dst, scale)
	inv := inverse(scale)
	for i, v := range src {
		q[i] = min(uint8(float32(v*inv)+(mid+0.5)), uint8(2*mid-1))
	}
	return q
}

func packNibbles(dst []byte, q [32]uint8) {
	for i := range 16 {
		dst[i] = q[i]&15 | q[i+16]<<4
	}
}

func packFives(dst []byte, q [32]uint8) {
	var fifth uint32
	for i, level := range q {
		fifth |= uint32(level>>4) << i
	}
	le.PutUint32(dst, fifth)
	packNibbles(dst[4:], q)
}

func unpackFives(src []byte) (q [32]uint8) {
	fifth := le.Uint32(src)
	for i, b := range src[4:20] {
		q[i] = b&15 | uint8(fifth>>i&1)<<4
		q[i+16] = b>>4 | uint8(fifth>>(i+16)&1)<<4
	}
	return q
}

const signBit = 1 << 31

// extreme returns the first of the numbers furthest from zero.
func extreme(src []float32) (far float32) {
	var top uint32
	for _, v := range src {
		if size := math.Float32bits(v) &^ signBit; size > top {
			top, far = size, v
		}
	}
	return far
}

func bounds(src []float32) (low, high float32) {
	low, high = src[0], src[0]
	for _, v := range src {
		low, high = min(low, v), max(high, v)
	}
	return low, high
}

func inverse(scale float32) float32 {
	if scale == 0 {
		return 0
	}
	return 1 / scale
}
