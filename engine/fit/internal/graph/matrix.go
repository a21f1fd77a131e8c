package graph

import (
	"math"

	"github.com/divkv/divkv/kernels"
)

// matrix is rows with no gaps between them.
type matrix struct {
	data       []float32
	rows, cols int
}

func (m matrix) row(i int) []float32 { return m.data[i*m.cols:][:m.cols] }

func (m matrix) slice(first, rows int) matrix {
	return matrix{m.data[first*m.cols:][:rows*m.cols], rows, m.cols}
}

// view returns the same memory as the kernels take it.
func (m matrix) view() kernels.Matrix {
	return kernels.Matrix{Buffer: hostBuffer(m.data), Rows: m.rows, Cols: m.cols, Stride: m.cols}
}

func hostBuffer(values []float32) kernels.Buffer {
	return kernels.Buffer{Host: kernels.Bytes(values), Size: 4 * len(values)}
}

// arena hands out memory that is all given back at once, so that examples after the first few
// neither allocate nor fault.
type arena struct {
	chunks      [][]float32
	chunk, used int
}

const (
	firstChunk = 1 << 16 // floats; each chunk is twice the last, up to maxChunk
	maxChunk   = 1 << 25
	lineFloats = 16
)

func (a *arena) reset() { a.chunk, a.used = 0, 0 }

// matrix returns one that holds anything.
func (a *arena) matrix(rows, cols int) matrix {
	n := rows * cols
	for ; ; a.chunk, a.used = a.chunk+1, 0 {
		if a.chunk == len(a.chunks) {
			a.chunks = append(a.chunks, make([]float32, max(n, min(firstChunk<<min(a.chunk, 16), maxChunk))))
		}
		if chunk := a.chunks[a.chunk]; a.used+n <= len(chunk) {
			data := chunk[a.used : a.used+n : a.used+n]
			a.used += (n + lineFloats - 1) / lineFloats * lineFloats
			return matrix{data, rows, cols}
		}
	}
}

func (a *arena) zeros(rows, cols int) matrix {
	m := a.matrix(rows, cols)
	clear(m.data)
	return m
}

func (a *arena) clone(m matrix) matrix {
	out := a.matrix(m.rows, m.cols)
	copy(out.data, m.data)
	return out
}

func (a *arena) transpose(m matrix) matrix {
	out, i := a.matrix(m.cols, m.rows), 0
	for ; i+4 <= m.rows; i += 4 {
		r0 := m.row(i)
		r1, r2, r3 := m.row(i + 1)[:len(r0)], m.row(i + 2)[:len(r0)], m.row(i + 3)[:len(r0)]
		for j, v := range r0 {
			*(*[4]float32)(out.data[j*m.rows+i:]) = [4]float32{v, r1[j], r2[j], r3[j]}
		}
	}
	for ; i < m.rows; i++ {
		for j, v := range m.row(i) {
			out.data[j*m.rows+i] = v
		}
	}
	return out
}

// exp is eˣ to a relative 1e-6, several times faster than math.Exp. It gives 0 below e⁻⁴⁰, which
// keeps products clear of denormal numbers, and stops growing at e⁴⁰.
func exp(x float32) float32 {
	const rounder = 3 << 22 // adding it leaves the nearest integer in the low bits
	if x < -40 {
		return 0
	} else if x > 40 {
		x = 40
	}
	shifted := float32(x*math.Log2E) + rounder
	n := shifted - rounder
	r := x - n*0.693359375 + n*2.12194440e-4 // ln 2 in two parts, the first with few bits
	r2 := r * r
	series := (1 + r) + r2*((1./2+r*(1./6))+r2*((1./24+r*(1./120))+r2*(1./720)))
	return series * math.Float32frombits((math.Float32bits(shifted)+127)<<23)
}

// softmax replaces scores with their shares, and returns their log-sum-exp.
func softmax(scores []float32) float64 {
	highest := scores[0]
	for _, s := range scores {
		if s > highest {
			highest = s
		}
	}
	var sum float64
	for i, s := range scores {
		e := exp(s - highest)
		scores[i], sum = e, sum+float64(e)
	}
	inverse := float32(1 / sum)
	for i := range scores {
		scores[i] *= inverse
	}
	return float64(highest) + math.Log(sum)
}

func addTo(dst, x []float32) {
	for i, v := range x[:len(dst)] {
		dst[i] += v
	}
}
