package graph

import (
	"github.com/divkv/divkv/kernels"
)

// backend is the CPU back end, but that it loads each weight's transpose too, for the backward
// pass, and that a recorder can take the place of its operations.
type backend struct {
	kernels.Operations
	device
	transposes map[kernels.Weight]kernels.Weight
}

// device lies one level deeper than backend's own Operations, which therefore win.
type device struct{ kernels.Backend }

func newBackend(cpu kernels.Backend) *backend {
	return &backend{Operations: cpu, device: device{cpu}, transposes: map[kernels.Weight]kernels.Weight{}}
}

func (b *backend) Load(t kernels.Tensor, bias []float32) (kernels.Weight, error) {
	w, err := b.device.Load(t, bias)
	if err == nil {
		b.transposes[w], err = b.device.Load(transposed(t), nil)
	}
	return w, err
}

func (b *backend) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	return b.Load(t.Arrange(as, order), bias)
}

// transposed is exact for float types. Quantised blocks run the other way in it, and are rounded
// again, to eight bits.
func transposed(t kernels.Tensor) kernels.Tensor {
	const band = 32 // rows of t at a time: one block of Q8_0
	out := kernels.Tensor{Type: t.Type, Rows: t.Cols, Cols: t.Rows}
	if t.Type.BlockValues() > 1 {
		if out.Type = kernels.Q8_0; out.Cols%band != 0 {
			out.Type = kernels.F32
		}
	}
	out.Data = make([]byte, out.Rows*out.Type.Size(out.Cols))
	var scratch arena
	for first := 0; first < t.Rows; first += band {
		scratch.reset()
		rows := scratch.matrix(min(band, t.Rows-first), t.Cols)
		for i := range rows.rows {
			t.Type.Decode(rows.row(i), t.Row(first+i))
		}
		columns := scratch.transpose(rows)
		for j := range columns.rows {
			out.Type.Encode(out.Row(j)[out.Type.Size(first):], columns.row(j))
		}
	}
	return out
}
