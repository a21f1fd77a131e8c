package kernels

import "unsafe"

// Buffer is a range of bytes that a back end can reach. Only that back end looks inside.
type Buffer struct {
	Host []byte // the bytes as the host sees them, or nil if it cannot
	Addr uint64 // their address on a GPU, or 0 if they have none
	Size int
}

// Slice returns size bytes of b from offset on. It panics if they are not all in b.
func (b Buffer) Slice(offset, size int) Buffer {
	if offset < 0 || size < 0 || offset+size > b.Size {
		panic("kernels: slice is outside its buffer")
	}
	if b.Host != nil {
		b.Host = b.Host[offset : offset+size : offset+size]
	}
	if b.Addr != 0 {
		b.Addr += uint64(offset)
	}
	b.Size = size
	return b
}

// Matrix is rows of float32s in a Buffer.
type Matrix struct {
	Buffer     Buffer
	Rows, Cols int
	Stride     int // float32s from the start of one row to the start of the next
}

// NewMatrix allocates a matrix with no gaps between its rows.
func NewMatrix(m Memory, rows, cols int) (Matrix, error) {
	b, err := m.Alloc(4 * rows * cols)
	return Matrix{Buffer: b, Rows: rows, Cols: cols, Stride: cols}, err
}

// Slice returns n rows of m from first on.
func (m Matrix) Slice(first, n int) Matrix {
	return m.part(first, n, 0, m.Cols)
}

// Columns returns n columns of m from first on.
func (m Matrix) Columns(first, n int) Matrix {
	return m.part(0, m.Rows, first, n)
}

func (m Matrix) part(row, rows, col, cols int) Matrix {
	if row < 0 || rows < 0 || row+rows > m.Rows || col < 0 || cols < 0 || col+cols > m.Cols {
		panic("kernels: slice is outside its matrix")
	}
	part := Matrix{Rows: rows, Cols: cols, Stride: m.Stride}
	if rows > 0 {
		part.Buffer = m.Buffer.Slice(4*(row*m.Stride+col), 4*((rows-1)*m.Stride+cols))
	}
	return part
}

// Row returns row i of a matrix in host memory.
func (m Matrix) Row(i int) []float32 {
	return As[float32](m.Buffer.Host)[i*m.Stride:][:m.Cols:m.Cols]
}

// Upload allocates a buffer that holds values. It is empty if they are.
func Upload(m Memory, values []float32) (Buffer, error) {
	if len(values) == 0 {
		return Buffer{}, nil
	}
	b, err := m.Alloc(4 * len(values))
	if err == nil {
		m.Write(b, Bytes(values))
	}
	return b, err
}

type element interface {
	~float32 | ~int32 | ~uint32 | ~uint16 | ~int8
}

// As returns the memory of b as elements. Every supported processor is little-endian.
func As[T element](b []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(zero)))
}

// Bytes returns the memory of elements as bytes.
func Bytes[T element](elements []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(zero)))
}
