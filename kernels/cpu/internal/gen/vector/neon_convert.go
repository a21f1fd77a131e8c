package main

import a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"

// neonWiden fills one vector or four with consecutive elements as floats. Bytes need four.
func neonWiden(e element, from a.Mem, vs []a.V) {
	switch {
	case e == f32:
		a.Load(from, vs...)
	case e == f16 && len(vs) == 1:
		a.LoadLow(from, 8, vs[0])
		a.FCVTL(vs[0], vs[0])
	case e == f16:
		a.Load(from, vs[1], vs[3])
		for i := 0; i < len(vs); i += 2 {
			a.FCVTL(vs[i], vs[i+1])
			a.FCVTL2(vs[i+1], vs[i+1])
		}
	default:
		a.Load(from, vs[3])
		a.SXTL8H(vs[1], vs[3])
		a.SXTL28H(vs[3], vs[3])
		for i := 0; i < len(vs); i += 2 {
			a.SXTL4S(vs[i], vs[i+1])
			a.SXTL24S(vs[i+1], vs[i+1])
		}
		for _, v := range vs {
			a.SCVTF(v, v)
		}
	}
}

func neonConversions() {
	neonBegin("widen")
	dst, src := a.Param("dst"), a.Param("src")
	neonEach(func() {
		v := a.Vectors(1)
		neonWiden(f16, src.At(0), v)
		a.Store(dst.At(0), v...)
		src.Advance(2 * a.Lanes)
	}, dst)
	a.Return()

	neonBegin("narrow")
	dst, src = a.Param("dst"), a.Param("src")
	neonEach(func() {
		v := neonLoad(src)
		a.FCVTN(v, v)
		a.StoreLow(dst.At(0), 2*a.Lanes, v)
		dst.Advance(2 * a.Lanes)
	}, src)
	a.Return()

	neonBegin("widenRows")
	columnScales := a.Vectors(64 / a.Lanes)
	a.Load(a.Param("scales").At(0), columnScales...)
	neonWidenBytes(64, func() []a.V { return columnScales })

	neonBegin("widenBlocks")
	scales, scale := a.Param("scales"), a.Vector()
	neonWidenBytes(32, func() []a.V {
		a.LoadLow(scales.At(0), 4, scale)
		a.DUP(scale, scale, 0)
		scales.Advance(4)
		return []a.V{scale}
	})

	neonEncodeBlocks()
	neonTranspose()
}

func neonWidenBytes(group int, nextScales func() []a.V) {
	dst, src, values := a.Param("dst"), a.Param("src"), a.Vectors(4)
	a.Repeat("next", a.Param("n"), group, func() {
		scales := nextScales()
		for first := 0; first < group; first += a.Bytes {
			neonWiden(blocks, src.At(first), values)
			for i, v := range values {
				a.FMUL(v, v, scales[(first/a.Lanes+i)%len(scales)])
			}
			a.Store(dst.At(4*first), values...)
		}
		src.Advance(group)
		dst.Advance(4 * group)
	})
	a.Return()
}

func neonEncodeBlocks() {
	neonBegin("encodeBlocks")
	dst, src, zero, one, levels := a.Param("dst"), a.Param("src"), a.Constant(0), a.Constant(1), a.Constant(127)
	block, scale, other := a.Vectors(32/a.Lanes), a.Vector(), a.Vector()
	a.Repeat("next", a.Param("n"), 32, func() {
		a.Load(src.At(0), block...)
		a.LargestMagnitude(scale, block, other)
		a.FDIV(scale, scale, levels)
		a.FCVTN(other, scale)
		a.StoreHalf(dst, other)
		dst.Advance(2)
		a.FCMEQ(other, scale, zero)
		a.FDIV(scale, one, scale)
		a.BIC(scale, scale, other)
		for _, v := range block {
			a.FMUL(v, v, scale)
			a.FCVTAS(v, v)
		}
		a.Store(dst.At(0), a.LowBytes(block)...)
		src.Advance(4 * 32)
		dst.Advance(32)
	})
	a.Return()
}

// neonTranspose turns four rows of n columns.
func neonTranspose() {
	neonBegin("transpose")
	dst, dstStride, rows := a.Param("dst"), a.Param("dstStride"), a.Strided(a.Param("src"), a.Param("srcStride"), a.Lanes)
	neonEach(func() {
		var square []a.V
		for _, row := range rows {
			square = append(square, neonLoad(row))
		}
		a.Transpose(square, a.Vectors(a.Lanes))
		for _, v := range square {
			a.Store(dst.At(0), v)
			dst.Add(dstStride)
		}
	}, rows...)
	a.Return()
}
