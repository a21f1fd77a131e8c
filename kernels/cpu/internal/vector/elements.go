package vector

import "math"

// Sum returns the sum of x.
func (u Unit) Sum(x []float32) float32 {
	var sum float32
	n := u.whole(len(x))
	if n > 0 {
		sum = u.asm.sum(&x[0], n)
	}
	for _, v := range x[n:] {
		sum += v
	}
	return sum
}

// Squares returns the sum of (x-mean)².
func (u Unit) Squares(x []float32, mean float32) float32 {
	var sum float32
	n := u.whole(len(x))
	if n > 0 {
		sum = u.asm.squares(&x[0], n, mean)
	}
	for _, v := range x[n:] {
		sum += (v - mean) * (v - mean)
	}
	return sum
}

// Max returns the highest element that is not NaN, or -Inf.
func (u Unit) Max(x []float32) float32 {
	top := float32(math.Inf(-1))
	n := u.whole(len(x))
	if n > 0 {
		top = u.asm.max(&x[0], n)
	}
	for _, v := range x[n:] {
		if v > top {
			top = v
		}
	}
	return top
}

// Find returns the index of the first element that is least or higher, or len(x).
func (u Unit) Find(x []float32, least float32) int {
	i := 0
	if n := u.whole(len(x)); n > 0 && !(x[0] >= least) {
		i = u.asm.find(&x[0], n, least)
	}
	for i < len(x) && !(x[i] >= least) {
		i++
	}
	return i
}

// Add adds x to dst.
func (u Unit) Add(dst, x []float32) {
	dst = dst[:len(x)]
	n := u.whole(len(x))
	if n > 0 {
		u.asm.add(&dst[0], &x[0], n)
	}
	for i := n; i < len(x); i++ {
		dst[i] += x[i]
	}
}

// Scale sets dst, which may be x, to x·factor.
func (u Unit) Scale(dst, x []float32, factor float32) {
	dst = dst[:len(x)]
	n := u.whole(len(x))
	if n > 0 {
		u.asm.scale(&dst[0], &x[0], n, factor)
	}
	for i := n; i < len(x); i++ {
		dst[i] = x[i] * factor
	}
}

// Normalize sets dst, which may be x, to (x-mean)·factor·gain.
func (u Unit) Normalize(dst, x, gain []float32, mean, factor float32) {
	dst, gain = dst[:len(x)], gain[:len(x)]
	n := u.whole(len(x))
	if n > 0 {
		u.asm.normalize(&dst[0], &x[0], &gain[0], n, mean, factor)
	}
	for i := n; i < len(x); i++ {
		dst[i] = (x[i] - mean) * factor * gain[i]
	}
}

// Rotate sets dst to x times factor, with its first len(angles) elements turned: each in the first half
// of those with its twin in the second. angles is the cosines and then the sines.
func (u Unit) Rotate(dst, x, angles []float32, factor float32) {
	dst = dst[:len(x)]
	if len(angles) < len(x) {
		u.Scale(dst[len(angles):], x[len(angles):], factor)
	}
	half := len(x[:len(angles)]) / 2
	n := u.whole(half)
	if n > 0 {
		u.asm.rotate(&dst[0], &x[0], &angles[0], n, half, factor)
	}
	for i := n; i < half; i++ {
		a, b, cos, sin := x[i], x[half+i], angles[i], angles[half+i]
		dst[i] = (float32(a*cos) - float32(b*sin)) * factor
		dst[half+i] = (float32(b*cos) + float32(a*sin)) * factor
	}
}
