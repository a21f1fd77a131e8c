package vector

import "math"

// Exp2 sets dst, which may be x, to 2^((x-shift)·factor), and returns its sum. The relative error
// is below 3e-7, 2⁰ is exactly 1, and what would be subnormal is 0.
func (u Unit) Exp2(dst, x []float32, shift, factor float32) float32 {
	dst = dst[:len(x)]
	var sum float32
	n := u.whole(len(x))
	if n > 0 {
		sum = u.asm.exp2(&dst[0], &x[0], n, shift, factor)
	}
	for i := n; i < len(x); i++ {
		dst[i] = exp2((x[i] - shift) * factor)
		sum += dst[i]
	}
	return sum
}

// Gate sets dst to SiLU(gate)·up.
func (u Unit) Gate(dst, gate, up []float32) {
	gate, up = gate[:len(dst)], up[:len(dst)]
	n := u.whole(len(dst))
	if n > 0 {
		u.asm.gate(&dst[0], &gate[0], &up[0], n)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = gate[i] * up[i] / (1 + exp2(-math.Log2E*gate[i]))
	}
}

// GELU applies the tanh form of GELU, written as x·σ(2·√(2/π)·(x + 0.044715·x³)).
func (u Unit) GELU(x []float32) {
	const linear = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E
	n := u.whole(len(x))
	if n > 0 {
		u.asm.gelu(&x[0], n)
	}
	for i := n; i < len(x); i++ {
		v := x[i]
		x[i] = v / (1 + exp2(v*(linear+0.044715*linear*v*v)))
	}
}

// ExactGELU applies x·Φ(x), written as max(x, 0) + m·Φ(m) with m = -|x|, where log₂Φ is close to a
// polynomial. The fit's absolute error is below 6e-7.
func (u Unit) ExactGELU(x []float32) {
	n := u.whole(len(x))
	if n > 0 {
		u.asm.exactGELU(&x[0], n)
	}
	for i := n; i < len(x); i++ {
		m := min(x[i], -x[i])
		x[i] = max(x[i], 0) + m*exp2(m*(1.15104704+m*(-0.459459868+m*(0.0522813514+m*(0.00725309849+m*0.000495731754))))-1)
	}
}

// exp2 is the scalar twin of the assembly's 2^x: a minimax polynomial of the fraction, times a power of two.
func exp2(x float32) float32 {
	switch {
	case x < -126:
		return 0
	case x >= 128:
		return float32(math.Inf(1))
	}
	whole := int32(x)
	if float32(whole) > x {
		whole--
	}
	f := x - float32(whole)
	p := 1 + f*(0.693151312+f*(0.240164450+f*(0.0557999131+f*(0.00901703032+f*0.00186713007))))
	return p * math.Float32frombits(uint32(whole+127)<<23)
}
