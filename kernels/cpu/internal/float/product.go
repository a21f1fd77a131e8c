package float

import (
	"unsafe"

	"github.com/divkv/divkv/kernels"
)

// matrix is a kernels.Matrix in host memory. A row is a token.
type matrix struct {
	data               []float32
	rows, cols, stride int
}

func view(m kernels.Matrix) matrix {
	data := kernels.As[float32](m.Buffer.Host)
	// Assembly trusts the shape, so a short buffer must fail here.
	return matrix{data[:(m.Rows-1)*m.Stride+m.Cols], m.Rows, m.Cols, m.Stride}
}

func (m *matrix) row(i int) []float32 { return m.data[i*m.stride:][:m.cols] }

func (m *matrix) at(row, col int) *float32 { return &m.data[row*m.stride+col] }

// product is the arguments of one Mul.
type product struct {
	dst, x  matrix
	weights []*Weight
	add     bool
}

// check panics on shapes that would lead the assembly outside its buffers.
func (p *product) check() {
	columns := 0
	for _, w := range p.weights {
		if w.Cols != p.x.cols {
			panic("float: a weight is not as wide as its input")
		}
		columns += w.Rows
	}
	if columns > p.dst.cols || p.x.rows > p.dst.rows {
		panic("float: a product does not fit its destination")
	}
}

// band is consecutive rows of one weight.
type band struct {
	*Weight
	first, count int
	column       int // of dst, that receives row first
}

// bands returns how many bands of at most height rows the weights make.
func (p *product) bands(height int) int {
	n := 0
	for _, w := range p.weights {
		n += ceilDiv(w.Rows, height)
	}
	return n
}

// band returns one of them, or one with no rows past the last.
func (p *product) band(height, index int) band {
	column := 0
	for _, w := range p.weights {
		if first := index * height; first < w.Rows {
			return band{w, first, min(height, w.Rows-first), column + first}
		}
		index -= ceilDiv(w.Rows, height)
		column += w.Rows
	}
	return band{}
}

// part returns at most n rows of b from its row i on.
func (b band) part(i, n int) band {
	return band{b.Weight, b.first + i, min(n, b.count-i), b.column + i}
}

// bytes returns row i of b from column col on.
func (b band) bytes(i, col int) []byte {
	return b.Tensor.Row(b.first + i)[b.Type.Size(col):]
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// grow returns n values that start on a cache line, in the memory of s if that is large enough.
func grow(s []float32, n int) []float32 {
	if n <= cap(s) {
		return s[:n]
	}
	s = make([]float32, n+line)
	skip := int(-uintptr(unsafe.Pointer(&s[0])) % (4 * line) / 4)
	return s[skip : skip+n]
}

// line is the number of float32s in a cache line.
const line = 16
