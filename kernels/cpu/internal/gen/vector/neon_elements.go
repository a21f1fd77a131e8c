package main

import (
	"math"
	"slices"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// generateNEON writes the ARM64 routines. Each neon function is the twin of the method of target that it is named for.
func generateNEON() {
	neonReductions()
	neonElements()
	neonExponentials()
	neonConversions()
	neonTiles()
	neonCombines()
	neonCache()
	a.Generate("../vector/routines")
}

func neonBegin(name string) { a.Begin(name+"NEON", parameters[name]) }

// neonEach emits a loop over the vectors of parameter n, which moves the float32 pointers along.
func neonEach(body func(), pointers ...a.R) {
	a.Repeat("next", a.Param("n"), a.Lanes, func() {
		body()
		for _, p := range pointers {
			p.Advance(a.Bytes)
		}
	})
}

// neonLoad takes a register, and fills it from p.
func neonLoad(p a.R) a.V {
	v := a.Vector()
	a.Load(p.At(0), v)
	return v
}

// neonReturnFolded ends a routine that returns the fold of v by an instruction on neighbouring lanes.
func neonReturnFolded(v a.V, pairwise func(d, n, m a.V)) {
	pairwise(v, v, v)
	pairwise(v, v, v)
	a.ReturnFloat(v)
}

func neonReductions() {
	neonBegin("sum")
	neonReduce(0, a.FADDP, func(acc, v a.V) { a.FADD(acc, acc, v) })

	neonBegin("max")
	neonReduce(math.Inf(-1), a.FMAXNMP, func(acc, v a.V) { a.FMAXNM(acc, acc, v) })

	neonBegin("squares")
	mean := a.Scalar("mean")
	neonReduce(0, a.FADDP, func(acc, v a.V) {
		a.FSUB(v, v, mean)
		a.FMLA(acc, v, v)
	})

	// find stops at the start of the vector that has the element, and its caller goes on from there.
	neonBegin("find")
	x, least, i, hit := a.Param("x"), a.Scalar("least"), a.General(), a.General()
	i.Set(0)
	neonEach(func() {
		v := neonLoad(x)
		a.FCMGE(v, v, least)
		a.UMAXV(v, v)
		hit.Lane(v)
		a.JumpUnlessZero(hit, "found")
		i.Advance(a.Lanes)
	}, x)
	a.Label("found")
	a.ReturnInt(i)
}

func neonReduce(start float64, pairwise func(d, n, m a.V), take func(acc, v a.V)) {
	x, n, values := a.Param("x"), a.Param("n"), a.Vectors(4)
	accs := []a.V{a.Constant(start), a.Constant(start), a.Constant(start), a.Constant(start)}
	for _, loop := range reduceLoops {
		a.Label(loop.label)
		a.JumpIfBelow(n, loop.vectors*a.Lanes, loop.after)
		a.Load(x.At(0), values[:loop.vectors]...)
		for i, acc := range accs[:loop.vectors] {
			take(acc, values[i])
		}
		x.Advance(loop.vectors * a.Bytes)
		n.Advance(-loop.vectors * a.Lanes)
		a.Jump(loop.label)
	}
	a.Label("fold")
	pairwise(accs[0], accs[0], accs[1])
	pairwise(accs[2], accs[2], accs[3])
	pairwise(accs[0], accs[0], accs[2])
	neonReturnFolded(accs[0], pairwise)
}

func neonElements() {
	neonBegin("add")
	dst, x := a.Param("dst"), a.Param("x")
	neonEach(func() {
		v := neonLoad(x)
		a.FADD(v, v, neonLoad(dst))
		a.Store(dst.At(0), v)
	}, dst, x)
	a.Return()

	neonBegin("scale")
	dst, x, factor := a.Param("dst"), a.Param("x"), a.Scalar("factor")
	neonEach(func() {
		v := neonLoad(x)
		a.FMUL(v, v, factor)
		a.Store(dst.At(0), v)
	}, dst, x)
	a.Return()

	neonBegin("normalize")
	dst, x, gain := a.Param("dst"), a.Param("x"), a.Param("gain")
	mean, factor := a.Scalar("mean"), a.Scalar("factor")
	neonEach(func() {
		v := neonLoad(x)
		a.FSUB(v, v, mean)
		a.FMUL(v, v, factor)
		a.FMUL(v, v, neonLoad(gain))
		a.Store(dst.At(0), v)
	}, dst, x, gain)
	a.Return()

	neonRotate()
}

func neonRotate() {
	neonBegin("rotate")
	half, factor := a.Param("half"), a.Scalar("factor")
	half.Shift(2)
	dst, x, angles := a.Strided(a.Param("dst"), half, 2), a.Strided(a.Param("x"), half, 2), a.Strided(a.Param("angles"), half, 2)
	neonEach(func() {
		twins, cos, sin := []a.V{neonLoad(x[0]), neonLoad(x[1])}, neonLoad(angles[0]), neonLoad(angles[1])
		for i, join := range []func(d, n, m a.V){a.FSUB, a.FADD} {
			v, w := a.Vector(), a.Vector()
			a.FMUL(v, twins[i], cos)
			a.FMUL(w, twins[1-i], sin)
			join(v, v, w)
			a.FMUL(v, v, factor)
			a.Store(dst[i].At(0), v)
		}
	}, slices.Concat(dst, x, angles)...)
	a.Return()
}

func neonCache() {
	for i, name := range []string{"prefetch", "claim"} {
		neonBegin(name)
		memory := a.Param("memory")
		a.Repeat("next", a.Param("n"), 64, func() {
			a.Prefetch(memory.At(0), []a.Hint{a.ReadSoon, a.WriteSoon}[i])
			memory.Advance(64)
		})
		a.Return()
	}

	neonBegin("stream")
	dst, src, line := a.Param("dst"), a.Param("src"), a.Vectors(64/a.Bytes)
	a.Repeat("next", a.Param("n"), 64, func() {
		a.Load(src.At(0), line...)
		a.StorePastCache(dst.At(0), line[0], line[1])
		a.StorePastCache(dst.At(2*a.Bytes), line[2], line[3])
		src.Advance(64)
		dst.Advance(64)
	})
	a.Return()
}
