package kernels

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Tensor is a matrix in host memory, row after row. Data need not be aligned.
type Tensor struct {
	Type       DType
	Rows, Cols int
	Data       []byte
}

// Check reports whether the tensor's type, shape and bytes agree with each other and with a bias.
func (t Tensor) Check(bias []float32) error {
	switch {
	case !t.Type.valid() || t.Rows < 1 || t.Cols < 1:
		return fmt.Errorf("no tensor is %d×%d of %s", t.Rows, t.Cols, t.Type)
	case t.Cols%t.Type.BlockValues() != 0:
		return fmt.Errorf("%s needs rows that are a multiple of %d long, not %d", t.Type, t.Type.BlockValues(), t.Cols)
	case len(t.Data) != t.Rows*t.Type.Size(t.Cols):
		return fmt.Errorf("a %d×%d tensor of %s has %d bytes, not %d", t.Rows, t.Cols, t.Type, t.Rows*t.Type.Size(t.Cols), len(t.Data))
	case bias != nil && len(bias) != t.Rows:
		return fmt.Errorf("a tensor of %d rows has a bias of %d", t.Rows, len(bias))
	}
	return nil
}

// Row returns the bytes of row i.
func (t Tensor) Row(i int) []byte {
	size := t.Type.Size(t.Cols)
	return t.Data[i*size : (i+1)*size]
}

// Convert returns the tensor in another type, as Arrange does, or t itself if that is its type already.
func (t Tensor) Convert(to DType) Tensor {
	if to == t.Type {
		return t
	}
	return t.Arrange(to, nil)
}

// Arrange returns a copy of the tensor in a type whose BlockValues divides Cols. Unless order is nil,
// row i of the copy is row order(i) of t. If Data is a mapped file that has been cut short, the fault
// is a panic in the calling goroutine, as under debug.SetPanicOnFault.
func (t Tensor) Arrange(to DType, order func(int) int) Tensor {
	out := Tensor{Type: to, Rows: t.Rows, Cols: t.Cols, Data: make([]byte, t.Rows*to.Size(t.Cols))}
	workers := min(runtime.GOMAXPROCS(0), t.Rows)
	failures := make([]any, workers)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() { failures[w] = recover() }()
			row := make([]float32, t.Cols)
			for i := w * t.Rows / workers; i < (w+1)*t.Rows/workers; i++ {
				from := t.Row(i)
				if order != nil {
					from = t.Row(order(i))
				}
				if to == t.Type {
					copy(out.Row(i), from)
					continue
				}
				t.Type.Decode(row, from)
				to.Encode(out.Row(i), row)
			}
		})
	}
	wg.Wait()
	for _, failure := range failures {
		if failure != nil {
			panic(failure)
		}
	}
	return out
}
