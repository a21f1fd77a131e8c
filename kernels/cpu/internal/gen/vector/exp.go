package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// polynomial is the minimax fit to 2^f on [0, 1] that is exact at 0, highest power first.
var polynomial = []float64{0.00186713007, 0.00901703032, 0.0557999131, 0.240164450, 0.693151312, 1}

// lowerTail is the fit to log₂Φ(m) for m ≤ 0 that minimises the largest error of m·Φ(m), highest
// power first. It falls without bound, so m needs no clamp.
var lowerTail = []float64{0.000495731754, 0.00725309849, 0.0522813514, -0.459459868, 1.15104704, -1}

// The tanh form of GELU is x / (1 + 2^(geluLinear·x + geluCubic·x³)).
const (
	geluLinear = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E
	geluCubic  = 0.044715 * geluLinear
)

// floor is the immediate of VROUNDPS and VREDUCEPS that rounds down quietly.
const floor = operand.U8(9)

// lowestNormal is the lowest power of two that is not subnormal, and so slow to multiply.
const lowestNormal = -126

// exp2 loads the constants of 2^x, and returns a function that emits it. The function clobbers x.
// It keeps NaN, needs x below 128, and gives 0 below least, which for AVX2 must be lowestNormal.
func (t target) exp2(least float64) func(x vec) vec {
	var terms []vec
	for _, c := range polynomial {
		terms = append(terms, t.constant(c))
	}
	horner := func(f vec) vec {
		p := t.vec()
		build.VMOVAPS(terms[0], p)
		for _, term := range terms[1:] {
			build.VFMADD213PS(term, f, p)
		}
		return p
	}
	if t.wide() {
		lowest := t.constant(least)
		return func(x vec) vec {
			f := t.vec()
			build.VCMPPS(notLess, lowest, x, reg.K1)
			build.VREDUCEPS(floor, x, f)
			p := horner(f)
			build.VSCALEFPS_Z(x, p, reg.K1, p)
			return p
		}
	}
	lowest := t.constant(least - 1) // its exponent field is 0
	return func(x vec) vec {
		whole := t.vec()
		build.VMAXPS(x, lowest, x)
		build.VROUNDPS(floor, x, whole)
		build.VSUBPS(whole, x, x)
		build.VSUBPS(lowest, whole, whole)
		build.VCVTTPS2DQ(whole, whole)
		build.VPSLLD(operand.U8(23), whole, whole)
		p := horner(x)
		build.VMULPS(whole, p, p)
		return p
	}
}

// logistic is like exp2, for a function that divides y by 1 + 2^x.
func (t target) logistic() func(y, x vec) {
	exp2, one, highest := t.exp2(lowestNormal), t.constant(1), t.constant(127)
	return func(y, x vec) {
		build.VMINPS(x, highest, x)
		p := exp2(x)
		build.VADDPS(one, p, p)
		build.VDIVPS(p, y, y)
	}
}

func (t target) exponentials() {
	t.begin("exp2")
	dst, x, shift, factor := pointer("dst"), pointer("x"), t.scalar("shift"), t.scalar("factor")
	exp2, sum := t.exp2(lowestNormal), t.constant(0)
	t.each(func() {
		v := t.load(x)
		build.VSUBPS(shift, v, v)
		build.VMULPS(factor, v, v)
		p := exp2(v)
		build.VMOVUPS(p, dst)
		build.VADDPS(p, sum, sum)
	}, dst, x)
	t.returnFolded(sum, build.VADDPS)

	t.begin("gate")
	dst, gate, up := pointer("dst"), pointer("gate"), pointer("up")
	logistic, factor := t.logistic(), t.constant(-math.Log2E)
	t.each(func() {
		v, power := t.load(gate), t.vec()
		build.VMULPS(factor, v, power)
		logistic(v, power)
		build.VMULPS(up, v, v)
		build.VMOVUPS(v, dst)
	}, dst, gate, up)
	end()

	t.begin("gelu")
	x, logistic = pointer("x"), t.logistic()
	linear, cubic := t.constant(geluLinear), t.constant(geluCubic)
	t.each(func() {
		v, power := t.load(x), t.vec()
		build.VMULPS(v, v, power)
		build.VFMADD213PS(linear, cubic, power)
		build.VMULPS(v, power, power)
		logistic(v, power)
		build.VMOVUPS(v, x)
	}, x)
	end()

	t.begin("exactGELU")
	x, exp2 = pointer("x"), t.exp2(lowestNormal)
	minusZero := t.constant(math.Copysign(0, -1))
	t.each(func() {
		v, m := t.load(x), t.vec()
		build.VORPS(minusZero, v, m)
		build.VMAXPS(minusZero, v, v)
		power := t.constant(lowerTail[0]) // AVX2 has too few registers to keep the terms
		for _, term := range lowerTail[1:] {
			build.VFMADD213PS(t.constant(term), m, power)
		}
		build.VFMADD231PS(exp2(power), m, v)
		build.VMOVUPS(v, x)
	}, x)
	end()
}
