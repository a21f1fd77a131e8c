package runner

import (
	"slices"

	"github.com/divkv/divkv/engine/internal/datapath"
	"github.com/divkv/divkv/kernels"
)

// editor is a data path on the back end.
type editor struct {
	layers      []editLayer
	norm        kernels.Norm
	normed, low kernels.Matrix
}

type editLayer struct {
	down []kernels.Weight // one
	up   kernels.Weight
	gate kernels.Buffer
}

// rowRange is neighbouring rows of a step.
type rowRange struct{ first, rows int }

func loadEditor(b kernels.Backend, a *datapath.Adapter, dim int) (_ *editor, err error) {
	e := &editor{norm: kernels.Norm{Width: dim, Epsilon: datapath.Epsilon}, layers: make([]editLayer, len(a.Layers))}
	if e.norm.Gain, err = kernels.Upload(b, slices.Repeat([]float32{1}, dim)); err != nil {
		return nil, err
	}
	if e.normed, err = kernels.NewMatrix(b, PrefillRows, dim); err != nil {
		return nil, err
	}
	if e.low, err = kernels.NewMatrix(b, PrefillRows, a.Rank); err != nil {
		return nil, err
	}
	for i, layer := range a.Layers {
		l := &e.layers[i]
		down, err := b.Load(kernels.Tensor{Type: kernels.F32, Rows: a.Rank, Cols: dim, Data: kernels.Bytes(layer.Down)}, nil)
		if err != nil {
			return nil, err
		}
		l.down = []kernels.Weight{down}
		up := kernels.Tensor{Type: kernels.F32, Rows: dim, Cols: a.Rank, Data: kernels.Bytes(layer.Up)}
		if l.up, err = b.Load(up, layer.Shift); err != nil {
			return nil, err
		}
		if l.gate, err = kernels.Upload(b, layer.Gate); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// markEdited puts the rows that were last added to the plan on the data path.
func (r *Runner) markEdited(rows int) {
	first := len(r.plan.Tokens) - rows
	if n := len(r.edited); n > 0 && r.edited[n-1].first+r.edited[n-1].rows == first {
		r.edited[n-1].rows += rows
	} else {
		r.edited = append(r.edited, rowRange{first, rows})
	}
}

// Edit is the hook that a forward pass calls before each layer.
func (r *Runner) Edit(layer int, x kernels.Matrix) {
	for _, part := range r.edited {
		e, rows := r.editor, x.Slice(part.first, part.rows)
		normed, low := e.normed.Slice(0, part.rows), e.low.Slice(0, part.rows)
		r.backend.Norm(normed, rows, e.norm)
		r.backend.MatMul(low, normed, e.layers[layer].down)
		r.backend.MatMulAdd(rows, low, e.layers[layer].up)
	}
}
