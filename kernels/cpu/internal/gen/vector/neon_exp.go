package main

import (
	"math"

	a "github.com/divkv/divkv/kernels/cpu/internal/gen/neon"
)

// neonPolynomial loads terms, highest power first, and returns a function that sets x to their polynomial of it.
func neonPolynomial(terms []float64) func(x a.V) {
	var constants []a.V
	for _, c := range terms {
		constants = append(constants, a.Constant(c))
	}
	sums := a.Vectors(2)
	return func(x a.V) {
		p := constants[0]
		for i, term := range constants[1:] {
			a.MOV(sums[i%2], term)
			a.FMLA(sums[i%2], p, x)
			p = sums[i%2]
		}
		a.MOV(x, p)
	}
}

// neonExp2 loads the constants of 2^x, and returns a function that sets x to it. That keeps NaN, needs x
// below 128, and gives 0 below lowestNormal.
func neonExp2() func(x a.V) {
	fraction, lowest, whole := neonPolynomial(polynomial), a.Constant(lowestNormal-1), a.Vector()
	bias := a.Constant(0x1p23 + 127) // adding it leaves the exponent field in the low bits
	return func(x a.V) {
		a.FMAX(x, x, lowest)
		a.FRINTM(whole, x)
		a.FSUB(x, x, whole)
		a.FADD(whole, whole, bias)
		a.ShiftLanes(whole, whole, 23)
		fraction(x)
		a.FMUL(x, x, whole)
	}
}

// neonLogistic is like neonExp2, for a function that divides y by 1 + 2^x.
func neonLogistic() func(y, x a.V) {
	exp2, one, highest := neonExp2(), a.Constant(1), a.Constant(127)
	return func(y, x a.V) {
		a.FMIN(x, x, highest)
		exp2(x)
		a.FADD(x, x, one)
		a.FDIV(y, y, x)
	}
}

func neonExponentials() {
	neonBegin("exp2")
	dst, x, shift, factor := a.Param("dst"), a.Param("x"), a.Scalar("shift"), a.Scalar("factor")
	exp2, sum := neonExp2(), a.Constant(0)
	neonEach(func() {
		v := neonLoad(x)
		a.FSUB(v, v, shift)
		a.FMUL(v, v, factor)
		exp2(v)
		a.Store(dst.At(0), v)
		a.FADD(sum, sum, v)
	}, dst, x)
	neonReturnFolded(sum, a.FADDP)

	neonBegin("gate")
	dst, gate, up := a.Param("dst"), a.Param("gate"), a.Param("up")
	logistic, factor := neonLogistic(), a.Constant(-math.Log2E)
	neonEach(func() {
		v, power := neonLoad(gate), a.Vector()
		a.FMUL(power, v, factor)
		logistic(v, power)
		a.FMUL(v, v, neonLoad(up))
		a.Store(dst.At(0), v)
	}, dst, gate, up)
	a.Return()

	neonBegin("gelu")
	x, logistic = a.Param("x"), neonLogistic()
	slope := neonPolynomial([]float64{geluCubic, geluLinear})
	neonEach(func() {
		v, power := neonLoad(x), a.Vector()
		a.FMUL(power, v, v)
		slope(power)
		a.FMUL(power, power, v)
		logistic(v, power)
		a.Store(x.At(0), v)
	}, x)
	a.Return()

	neonBegin("exactGELU")
	x, exp2 = a.Param("x"), neonExp2()
	tail, minusZero := neonPolynomial(lowerTail), a.Constant(math.Copysign(0, -1))
	neonEach(func() {
		v, m, power := neonLoad(x), a.Vector(), a.Vector()
		a.ORR(m, v, minusZero)
		a.FMAX(v, v, minusZero)
		a.MOV(power, m)
		tail(power)
		exp2(power)
		a.FMLA(v, m, power)
		a.Store(x.At(0), v)
	}, x)
	a.Return()
}
