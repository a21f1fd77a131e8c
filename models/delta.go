package models

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/divkv/divkv/kernels"
)

// delta is what a LoRA adds to a matrix: scale times the product of left and right. Its rows are in
// the kernels' order, whatever the matrix's file has.
type delta struct {
	left, right *tensor // rows by rank, and rank by columns
	// lengths, if not nil, is DoRA's: the length that each row is scaled to after the sum.
	lengths *tensor
	scale   float32
	first   int // the row of left that belongs to the matrix's first
}

// newDelta takes a module's tensors, by what follows "lora_" in their names.
func newDelta(parts map[string]*tensor) (*delta, error) {
	d, embedding := &delta{}, false
	switch names := slices.Sorted(maps.Keys(parts)); fmt.Sprint(names) {
	case "[A B]", "[A B magnitude_vector]":
		d.left, d.right, d.lengths = parts["B"], parts["A"], parts["magnitude_vector"]
	case "[embedding_A embedding_B]":
		d.left, d.right, embedding = parts["embedding_A"], parts["embedding_B"], true
	default:
		return nil, fmt.Errorf("has the parts %.80q, which are not those of a LoRA that can be merged; %s",
			names[:min(len(names), 8)], mergeWithPEFT)
	}
	d.left.transposed, d.right.transposed = embedding, embedding
	left, right := d.left.matrixShape(), d.right.matrixShape()
	if len(left) != 2 || len(right) != 2 || left[1] != right[0] || left[1] == 0 ||
		d.lengths != nil && !slices.Equal(d.lengths.shape, left[:1]) {
		return nil, errors.New("has factors that do not fit each other; save it again")
	}
	return d, nil
}

func (d *delta) rank() int { return int(d.right.matrixShape()[0]) }

func (d *delta) shape() []uint64 { return []uint64{d.left.matrixShape()[0], d.right.matrixShape()[1]} }

// from returns the delta of the rows from one on. It is nil for nil.
func (d *delta) from(row int) *delta {
	if d == nil {
		return nil
	}
	rest := *d
	rest.first += row
	return &rest
}

// adder reads the factors, and returns a function that changes the values of a row. For nil, that does nothing.
func (d *delta) adder() (func(row int, values []float32), error) {
	if d == nil {
		return func(int, []float32) {}, nil
	}
	left, err := d.left.values()
	if err != nil {
		return nil, err
	}
	right, err := d.right.values()
	if err != nil {
		return nil, err
	}
	var lengths []float32
	if d.lengths != nil {
		if lengths, err = d.lengths.vector(); err != nil {
			return nil, err
		}
	}
	return func(row int, values []float32) {
		row += d.first
		sum := blas32.Vector{N: len(values), Inc: 1, Data: values}
		blas32.Gemv(blas.Trans, d.scale, right, blas32.Vector{N: left.Cols, Inc: 1, Data: left.Data[row*left.Cols:]}, 1, sum)
		if lengths != nil {
			blas32.Scal(lengths[row]/float32(math.Sqrt(blas32.DDot(sum, sum))), sum)
		}
	}, nil
}

// values returns a small matrix as floats of its own, in the kernels' layout.
func (t *tensor) values() (blas32.General, error) {
	m, _, err := t.matrix(kernels.F32)
	if err != nil {
		return blas32.General{}, err
	}
	values := make([]float32, m.Rows*m.Cols)
	defer t.file.Release(t.data)
	return blas32.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: values}, t.file.Guard(func() error {
		kernels.F32.Decode(values, m.Data)
		return nil
	})
}
