// Package float multiplies activations by F32, F16 and BF16 weights, which it reads where they lie.
// It knows nothing of quantised types, plans or attention.
package float

import (
	"fmt"
	"slices"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

// Weight is a tensor, not copied, and its bias.
type Weight struct {
	seal.Mark
	kernels.Tensor
	bias []float32 // nil if there is none
}

// Shape returns the number of outputs and of inputs.
func (w *Weight) Shape() (rows, cols int) { return w.Rows, w.Cols }

// Row decodes row i exactly, without the bias.
func (w *Weight) Row(dst []float32, i int) { w.Type.Decode(dst[:w.Cols], w.Tensor.Row(i)) }

// Multiplier owns the scratch memory of products. It is not safe for concurrent use.
type Multiplier struct {
	team      *team.Team
	dealer    *team.Dealer
	simd      *simd // nil at the portable level
	portable  portable
	decoder   decoder
	prefiller prefiller
}

// New returns a Multiplier that uses no instructions above level.
func New(level isa.Level, t *team.Team) *Multiplier {
	m := &Multiplier{team: t, dealer: t.NewDealer(), simd: simdFor(level)}
	if m.simd == nil {
		m.portable.scratch = make([][]float32, t.Size())
		return m
	}
	m.decoder = decoder{simd: m.simd, scratch: make([][]float32, t.Size())}
	m.prefiller = prefiller{
		simd:    m.simd,
		width:   2 * m.simd.lanes,
		tiles:   tiles{height: m.simd.tileTokens, edges: make([][2 * line]float32, t.Size())},
		scratch: make([]prefillScratch, t.Size()),
	}
	return m
}

// Load makes a weight that keeps t.Data. The tensor has passed Check.
func (m *Multiplier) Load(t kernels.Tensor, bias []float32) (*Weight, error) {
	if t.Type != kernels.F32 && t.Type != kernels.F16 && t.Type != kernels.BF16 {
		return nil, fmt.Errorf("%s is not a floating-point type", t.Type)
	}
	return &Weight{Tensor: t, bias: slices.Clone(bias)}, nil
}

// Mul sets dst to x·Wᵀ + bias for each weight, side by side, or with add adds that to dst.
// At isa.BF16 and isa.NEONBF16, Prefill rounds x to bfloat16 for the weights of that type.
func (m *Multiplier) Mul(phase kernels.Phase, dst, x kernels.Matrix, weights []*Weight, add bool) {
	if x.Rows == 0 || len(weights) == 0 {
		return
	}
	job := product{dst: view(dst), x: view(x), weights: weights, add: add}
	job.check()
	switch {
	case m.simd == nil:
		m.portable.run(m.team, job)
	case phase == kernels.Decode:
		m.decoder.run(m.dealer, job)
	default:
		m.prefill(job)
	}
}

// prefill packs the tokens once for each series of weights that share a form.
func (m *Multiplier) prefill(job product) {
	formOf := func(w *Weight) *form { return m.simd.types[w.Type].form }
	for rest := job.weights; len(rest) > 0; {
		f, n, columns := formOf(rest[0]), 0, 0
		for ; n < len(rest) && formOf(rest[n]) == f; n++ {
			columns += rest[n].Rows
		}
		job.weights, rest = rest[:n], rest[n:]
		m.prefiller.run(m.dealer, job, f)
		job.dst.data, job.dst.cols = job.dst.data[columns:], job.dst.cols-columns
	}
}

// Close drops the scratch memory. Load maps nothing.
func (m *Multiplier) Close() { *m = Multiplier{} }
