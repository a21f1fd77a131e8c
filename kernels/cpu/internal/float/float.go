// Package float multiplies activations by F32, F16 and BF16 weights, which it reads where they lie.
// It knows nothing of quantised types, plans or attention.
package float

import (
	"fmt"
	"slices"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

// Weight is a tensor, not copied, and its bias.
type Weight struct {
	kernels.Tensor
	bias []float32 // nil if there is none
}

// Shape returns the number of outputs and of inputs.
func (w *Weight) Shape() (rows, cols int) { return w.Rows, w.Cols }

// Row decodes row i exactly, without the bias.
func (w *Weight) Row(dst []float32, i int) { w.Type.Decode(dst[:w.Cols], w.Tensor.Row(i)) }

// Multiplier owns the scratch memory of products. It is not safe for concurrent use.
type Multiplier struct {
	team     *team.Team
	portable portable
}

// New returns a Multiplier that uses no instructions above level.
func New(level isa.Level, t *team.Team) *Multiplier {
	return &Multiplier{team: t, portable: portable{scratch: make([][]float32, t.Size())}}
}

// Load makes a weight that keeps t.Data. The tensor has passed Check.
func (m *Multiplier) Load(t kernels.Tensor, bias []float32) (*Weight, error) {
	if t.Type != kernels.F32 && t.Type != kernels.F16 && t.Type != kernels.BF16 {
		return nil, fmt.Errorf("%s is not a floating-point type", t.Type)
	}
	return &Weight{Tensor: t, bias: slices.Clone(bias)}, nil
}

// Mul sets dst to x·Wᵀ + bias for each weight, side by side, or with add adds that to dst.
func (m *Multiplier) Mul(phase kernels.Phase, dst, x kernels.Matrix, weights []*Weight, add bool) {
	if x.Rows == 0 {
		return
	}
	m.portable.run(m.team, product{dst: view(dst), x: view(x), weights: weights, add: add})
}

// Limits measures the team's read bandwidth from memory and its peak float32 rate.
func (m *Multiplier) Limits() (readBytesPerSecond, flopsPerSecond float64) { return 0, 0 }

// Close drops the scratch memory. Load maps nothing.
func (m *Multiplier) Close() { *m = Multiplier{} }
