package ref

import (
	"math"
	"slices"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
)

type weight struct {
	seal.Mark
	kernels.Tensor
	bias []float32
}

func (w *weight) Shape() (rows, cols int) { return w.Rows, w.Cols }

// row decodes one row into dst, and returns its bias.
func (w *weight) row(dst []float32, i int) float64 {
	w.Type.Decode(dst, w.Row(i))
	if w.bias == nil {
		return 0
	}
	return float64(w.bias[i])
}

func (b *backend) Load(t kernels.Tensor, bias []float32) (kernels.Weight, error) {
	if err := t.Check(bias); err != nil {
		return nil, err
	}
	return &weight{Tensor: t, bias: slices.Clone(bias)}, nil
}

func (b *backend) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	if err := t.Check(bias); err != nil {
		return nil, err
	}
	return b.Load(t.Arrange(as, order), bias)
}

func (b *backend) Embed(dst kernels.Matrix, table, positions kernels.Weight) {
	extra := grow(&b.floats, dst.Cols)
	for i, token := range b.plan.Tokens {
		row := dst.Row(i)
		table.(*weight).row(row, int(token))
		if positions != nil {
			positions.(*weight).row(extra, int(b.plan.Positions[i]))
			for j := range row {
				row[j] += extra[j]
			}
		}
	}
}

func (b *backend) Norm(dst, x kernels.Matrix, n kernels.Norm) {
	gain, bias := kernels.As[float32](n.Gain.Host), kernels.As[float32](n.Bias.Host)
	for i := range x.Rows {
		for first := 0; first < x.Cols; first += n.Width {
			in, out := x.Row(i)[first:][:n.Width], dst.Row(i)[first:][:n.Width]
			var mean, variance float64
			if n.Center {
				for _, v := range in {
					mean += float64(v) / float64(n.Width)
				}
			}
			for _, v := range in {
				variance += (float64(v) - mean) * (float64(v) - mean) / float64(n.Width)
			}
			scale := 1 / math.Sqrt(variance+float64(n.Epsilon))
			for j, v := range in {
				out[j] = float32((float64(v) - mean) * scale * float64(gain[j]))
				if len(bias) > 0 {
					out[j] += bias[j]
				}
			}
		}
	}
}

// multiply calls put with each element of dst and the same element of x·Wᵀ + bias.
func (b *backend) multiply(dst, x kernels.Matrix, w kernels.Weight, put func(dst *float32, v float64)) {
	row := grow(&b.floats, x.Cols)
	for j := range dst.Cols {
		bias := w.(*weight).row(row, j)
		for i := range x.Rows {
			put(&dst.Row(i)[j], dot(x.Row(i), row)+bias)
		}
	}
}

func dot(a, b []float32) (sum float64) {
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func (b *backend) MatMul(dst, x kernels.Matrix, weights []kernels.Weight) {
	first := 0
	for _, w := range weights {
		rows, _ := w.Shape()
		b.multiply(dst.Columns(first, rows), x, w, func(dst *float32, v float64) { *dst = float32(v) })
		first += rows
	}
}

func (b *backend) MatMulAdd(dst, x kernels.Matrix, w kernels.Weight) {
	b.multiply(dst, x, w, func(dst *float32, v float64) { *dst += float32(v) })
}

func silu(v float64) float64      { return v / (1 + math.Exp(-v)) }
func gelu(v float64) float64      { return v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v))) }
func exactGELU(v float64) float64 { return v / 2 * math.Erfc(-v/math.Sqrt2) }

var activations = [...]func(float64) float64{kernels.SiLU: silu, kernels.GELU: gelu}

func (b *backend) GatedMatMul(dst, x kernels.Matrix, gate, up kernels.Weight, f kernels.Activation) {
	b.multiply(dst, x, gate, func(dst *float32, v float64) { *dst = float32(activations[f](v)) })
	b.multiply(dst, x, up, func(dst *float32, v float64) { *dst *= float32(v) })
}

// apply replaces each element of x by f of it.
func apply(x kernels.Matrix, f func(float64) float64) {
	for i := range x.Rows {
		row := x.Row(i)
		for j, v := range row {
			row[j] = float32(f(float64(v)))
		}
	}
}

func (b *backend) GELU(x kernels.Matrix)      { apply(x, gelu) }
func (b *backend) ExactGELU(x kernels.Matrix) { apply(x, exactGELU) }

func (b *backend) Scale(x kernels.Matrix, factor float32) {
	apply(x, func(v float64) float64 { return v * float64(factor) })
}

func (b *backend) Add(dst, x kernels.Matrix, factor float32) {
	for i := range x.Rows {
		sum := dst.Row(i)
		for j, v := range x.Row(i) {
			sum[j] += float32(factor * v)
		}
	}
}
