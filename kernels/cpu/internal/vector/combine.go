package vector

import "github.com/divkv/divkv/kernels"

// Form is how the numbers of Rows are stored. A Portable Unit reads F32 only.
type Form uint8

// The forms.
const (
	F32           Form = iota
	F16                // Cols is a multiple of Grain
	ScaledColumns      // signed bytes times the scale of their column; Cols is a multiple of 64
	ScaledBlocks       // signed bytes times a scale for each 32, row after row; Cols is a multiple of 32
	forms
)

var formBytes = [forms]int{F32: 4, F16: 2, ScaledColumns: 1, ScaledBlocks: 1}

// Rows is a matrix, row after row.
type Rows struct {
	Form        Form
	Data        []byte
	Scales      []float32
	Count, Cols int
	Stride      int // bytes from one row to the next
}

// scales returns the first scale that the columns from c on need, and the bytes to the next row's.
func (m *Rows) scales(c int) (*float32, int) {
	switch m.Form {
	case ScaledColumns:
		return &m.Scales[:m.Cols][c], 0
	case ScaledBlocks:
		return &m.Scales[:m.Count*m.Cols/32][c/32], 4 * m.Cols / 32
	}
	return nil, 0
}

// Combine adds weighted sums of the rows of m to several outputs, in the order of the rows:
// dst[o·dstStride+c] += Σ weights[o·weightStride+k]·m[k][c]. Meanwhile it prefetches as many bytes
// from ahead as it reads of m.
func (u Unit) Combine(dst []float32, dstStride int, weights []float32, weightStride, outputs int, m *Rows, ahead []byte) {
	size := formBytes[m.Form]
	dst, weights = dst[:(outputs-1)*dstStride+m.Cols], weights[:(outputs-1)*weightStride+m.Count]
	data := m.Data[:(m.Count-1)*m.Stride+size*m.Cols]
	n := u.whole(m.Cols)
	for c := 0; c < n; {
		routines, cols := u.asm.combine[m.Form][1], 4*u.lanes
		if n-c < cols {
			routines, cols = u.asm.combine[m.Form][0], u.lanes
		}
		next, step := &data[0], 0
		if done := size * c * m.Count; done < len(ahead) {
			next, step = &ahead[done], size*cols
		}
		scales, scaleStride := m.scales(c)
		for o := 0; o < outputs; o += len(routines) {
			routines[min(len(routines), outputs-o)-1](&dst[o*dstStride+c], 4*dstStride, &weights[o*weightStride], 4*weightStride,
				&data[size*c], m.Stride, m.Count, next, step, scales, scaleStride)
			step = 0
		}
		c += cols
	}
	if n == m.Cols {
		return
	}
	for o := range outputs {
		out := dst[o*dstStride:][n:m.Cols]
		for k, w := range weights[o*weightStride:][:m.Count] {
			for c, v := range kernels.As[float32](data[k*m.Stride:])[n:][:len(out)] {
				out[c] += w * v
			}
		}
	}
}
