package kernels

import (
	"encoding/binary"
	"math"
)

var le = binary.LittleEndian

func decodeF32(dst []float32, src []byte) { copy(Bytes(dst), src) }
func encodeF32(dst []byte, src []float32) { copy(dst, Bytes(src)) }

func decodeF16(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = getHalf(src[2*i:])
	}
}

func encodeF16(dst []byte, src []float32) {
	for i, v := range src {
		putHalf(dst[2*i:], v)
	}
}

func decodeBF16(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = math.Float32frombits(uint32(le.Uint16(src[2*i:])) << 16)
	}
}

func encodeBF16(dst []byte, src []float32) {
	for i, v := range src {
		bits := math.Float32bits(v)
		if v != v {
			bits |= 1 << 22 // a NaN stays one without its low bits
		} else {
			bits += 0x7fff + bits>>16&1
		}
		le.PutUint16(dst[2*i:], uint16(bits>>16))
	}
}

// getHalf reads an IEEE half-precision number.
func getHalf(b []byte) float32 {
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

// putHalf writes v as an IEEE half-precision number, rounded to nearest even.
func putHalf(b []byte, v float32) {
	bits := math.Float32bits(v)
	sign, rest := bits>>16&0x8000, bits&0x7fffffff
	switch {
	case rest > 0x7f800000:
		rest = 0x7e00
	case rest >= 0x47800000: // 65536
		rest = 0x7c00
	case rest < 0x38800000: // 2⁻¹⁴; adding a half leaves the rounded subnormal in the low bits
		rest = math.Float32bits(math.Float32frombits(rest)+0.5) - math.Float32bits(0.5)
	default:
		rest = (rest - (127-15)<<23 + 0xfff + rest>>13&1) >> 13
	}
	le.PutUint16(b, uint16(sign|rest))
}
