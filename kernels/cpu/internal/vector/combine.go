package vector

import (
	"unsafe"

	"github.com/divkv/divkv/kernels"
)

// Rows is a matrix of float32s or of half-precision numbers, row after row.
type Rows struct {
	Data        []byte
	Count, Cols int
	Stride      int  // bytes from one row to the next
	Half        bool // only where the Unit ReadsHalf
}

// ReadsHalf reports whether Combine takes half-precision rows. Their Cols is a multiple of Grain.
func (u Unit) ReadsHalf() bool { return u.asm != nil }

// Combine adds weighted sums of the rows of m to several outputs, in one pass over m and in the
// order of its rows: dst[o·dstStride+c] += Σ weights[o·weightStride+k]·m[k][c]. Meanwhile it
// prefetches ahead, which is never read and so may be anything.
func (u Unit) Combine(dst []float32, dstStride int, weights []float32, weightStride, outputs int, m Rows, ahead []byte) {
	half, size := 0, 4
	if m.Half {
		half, size = 1, 2
	}
	dst, weights = dst[:(outputs-1)*dstStride+m.Cols], weights[:(outputs-1)*weightStride+m.Count]
	data := m.Data[:(m.Count-1)*m.Stride+size*m.Cols]
	n := u.whole(m.Cols)
	if n > 0 {
		// A routine prefetches as many bytes for a row as it reads of one, at most.
		next, left := unsafe.SliceData(ahead), len(ahead)
		for c := 0; c < n; {
			wide, cols := 0, u.lanes
			if n-c >= 4*u.lanes {
				wide, cols = 1, 4*u.lanes
			}
			routines := u.asm.combine[half][wide]
			for o := 0; o < outputs; o += len(routines) {
				step := 0
				if o == 0 && left > 0 {
					next, step = &ahead[len(ahead)-left], size*cols
					left -= step * m.Count
				}
				if next == nil {
					next = &data[0]
				}
				routines[min(len(routines), outputs-o)-1](&dst[o*dstStride+c], 4*dstStride,
					&weights[o*weightStride], 4*weightStride, &data[size*c], m.Stride, m.Count, next, step)
			}
			c += cols
		}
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
