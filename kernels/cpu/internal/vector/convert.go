package vector

import "github.com/divkv/divkv/kernels"

// Widen fills dst from the half-precision numbers at the start of src.
func (u Unit) Widen(dst []float32, src []byte) {
	src = src[:2*len(dst)]
	n := u.whole(len(dst))
	if n > 0 {
		u.asm.widen(&dst[0], &src[0], n)
	}
	if n < len(dst) {
		kernels.F16.Decode(dst[n:], src[2*n:])
	}
}

// Narrow rounds src to half precision, at the start of dst.
func (u Unit) Narrow(dst []byte, src []float32) {
	dst = dst[:2*len(src)]
	n := u.whole(len(src))
	if n > 0 {
		u.asm.narrow(&dst[0], &src[0], n)
	}
	if n < len(src) {
		kernels.F16.Encode(dst[2*n:], src[n:])
	}
}

// EncodeQ8 is kernels.Q8_0.Encode.
func (u Unit) EncodeQ8(dst []byte, src []float32) {
	if u.asm == nil {
		kernels.Q8_0.Encode(dst, src)
		return
	}
	u.asm.encodeBlocks(&dst[:len(src)/32*34][0], &src[0], len(src)&^31)
}

// WidenRows fills dst from rows of 64 signed bytes, each times the scale of its column.
func (u Unit) WidenRows(dst []float32, src []byte, scales *[64]float32) {
	src = src[:len(dst)]
	if u.asm != nil {
		u.asm.widenRows(&dst[0], &src[0], &scales[0], len(dst)&^63)
		return
	}
	for i, b := range src {
		dst[i] = float32(int8(b)) * scales[i&63]
	}
}

// WidenBlocks fills dst from blocks of 32 signed bytes, each block times its own scale.
func (u Unit) WidenBlocks(dst []float32, src []byte, scales []float32) {
	dst, src = dst[:32*len(scales)], src[:32*len(scales)]
	if u.asm != nil {
		u.asm.widenBlocks(&dst[0], &src[0], &scales[0], len(dst))
		return
	}
	for i, b := range src {
		dst[i] = float32(int8(b)) * scales[i>>5]
	}
}

// Transpose writes the rows×cols matrix src to dst as cols×rows. Strides are in elements.
func (u Unit) Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	dst, src = dst[:(cols-1)*dstStride+rows], src[:(rows-1)*srcStride+cols]
	r := 0
	if side := min(u.lanes, 8); u.asm != nil && cols%side == 0 {
		for ; r+side <= rows; r += side {
			u.asm.transpose(&dst[r], 4*dstStride, &src[r*srcStride], 4*srcStride, cols)
		}
	}
	for ; r < rows; r++ {
		for c, v := range src[r*srcStride:][:cols] {
			dst[c*dstStride+r] = v
		}
	}
}
