package cpu_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// BenchmarkStep times a Llama's whole step on random weights, for profiling what lies between the
// products.
func BenchmarkStep(b *testing.B) {
	for _, dtype := range []kernels.DType{kernels.Q8_0, kernels.F16} {
		for _, c := range []struct {
			name         string
			phase        kernels.Phase
			rows, tokens int
		}{{"decode", kernels.Decode, 1, 40}, {"prefill", kernels.Prefill, 512, 512}} {
			b.Run(fmt.Sprintf("%s/%s", dtype, c.name), func(b *testing.B) {
				backend := open(b, "", 0)
				syntheticPool(b, backend, kernels.F16, kernels.PagesFor(c.tokens), c.rows)
				plan, body := planOf(c.phase, c.rows, c.tokens), llama(b, backend, dtype, c.rows, c.tokens)
				require.NoError(b, backend.Run(plan, body))
				for b.Loop() {
					require.NoError(b, backend.Run(plan, body))
				}
				b.ReportMetric(float64(c.rows*b.N)/b.Elapsed().Seconds(), "tokens/s")
			})
		}
	}
}

func llama(t testing.TB, b kernels.Backend, dtype kernels.DType, rows, tokens int) func() {
	const dim, kvDim, ffn = heads * headDim, kvHeads * headDim, 1536
	values := noise(kvDim * dim)
	for i := range values {
		values[i] /= 32
	}
	pattern := make([]byte, dtype.Size(len(values)))
	dtype.Encode(pattern, values)
	weights := func(shapes ...[2]int) (all []kernels.Weight) {
		for _, shape := range shapes {
			data := slices.Repeat(pattern, shape[0]*shape[1]/len(values))
			w, err := b.Load(kernels.Tensor{Type: dtype, Rows: shape[0], Cols: shape[1], Data: data}, nil)
			require.NoError(t, err)
			all = append(all, w)
		}
		return all
	}
	var blocks [layers][]kernels.Weight
	for i := range blocks {
		blocks[i] = weights([][2]int{{dim, dim}, {kvDim, dim}, {kvDim, dim}, {dim, dim}, {ffn, dim}, {ffn, dim}, {dim, ffn}}...)
	}
	table, logits := weights([2]int{vocabulary, dim}), noiseMatrix(t, b, 1, vocabulary)
	x, h, qkv, wide := noiseMatrix(t, b, rows, dim), noiseMatrix(t, b, rows, dim), noiseMatrix(t, b, rows, dim+2*kvDim),
		noiseMatrix(t, b, rows, ffn)
	norm := kernels.Norm{Width: dim, Gain: noiseMatrix(t, b, 1, dim).Buffer, Epsilon: 1e-5}
	rope := noiseMatrix(t, b, tokens, headDim).Buffer
	return func() {
		b.Embed(x, table[0], nil)
		for layer, w := range blocks {
			b.Norm(h, x, norm)
			b.MatMul(qkv, h, w[:3])
			b.Attend(h, qkv, kernels.Attention{Layer: layer, Scale: 0.125, Rotary: dim, Rope: rope})
			b.MatMulAdd(x, h, w[3])
			b.Norm(h, x, norm)
			b.GatedMatMul(wide, h, w[4], w[5], kernels.SiLU)
			b.MatMulAdd(x, wide, w[6])
		}
		b.MatMul(logits, x.Slice(rows-1, 1), table)
	}
}
