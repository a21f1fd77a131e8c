package cpu_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

// sampler returns a function that samples one row of n logits on b.
func sampler(t *testing.T, b kernels.Backend, n int) func([]float32, kernels.Sampling) int32 {
	prepare(t, b, 1, newPool(t, b, kernels.F16, 1))
	row, token, plan := noiseMatrix(t, b, 1, n), noiseMatrix(t, b, 1, 1).Buffer, planOf(kernels.Decode, 1, 1)
	return func(logits []float32, how kernels.Sampling) int32 {
		plan.Sampling = []kernels.Sampling{how}
		b.Write(row.Buffer, kernels.Bytes(logits))
		require.NoError(t, b.Run(plan, func() { b.Sample(token, row) }))
		return kernels.As[int32](token.Host)[0]
	}
}

func TestSampleAgreesWithTheReferenceThroughTiesAndBannedTokens(t *testing.T) {
	eachLevel(t, func(t *testing.T, level string) {
		const n = 601
		got, want, rng := sampler(t, open(t, level, 1), n), sampler(t, ref.New(), n), rand.New(rand.NewPCG(3, 4))
		for range 300 {
			logits, grid, banned := make([]float32, n), []float64{1, 1e4}[rng.IntN(2)], []float64{0, 0.5, 0.98}[rng.IntN(3)]
			for i := range logits {
				if logits[i] = float32(math.Round(2*rng.NormFloat64()*grid) / grid); i != 77 && rng.Float64() < banned {
					logits[i] = float32(math.Inf(-1))
				}
			}
			how := kernels.Sampling{
				Temperature: []float32{0, 1e-40, 0.3, 1, 50}[rng.IntN(5)], TopK: []int{0, 1, 7, 600, 5000}[rng.IntN(5)],
				TopP: []float32{1e-9, 0.47, 0.93, 1}[rng.IntN(4)], Penalty: 1.3, Seen: []int32{77, 600}, Uniform: rng.Float32(),
			}
			require.Equal(t, want(logits, how), got(logits, how), "%+v", how)
		}
	})
}

func TestSampleGivesARealTokenWhateverTheLogits(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	eachLevel(t, func(t *testing.T, level string) {
		sample := sampler(t, open(t, level, 1), 300)
		for _, c := range []struct {
			rest, special float32
			want          int32
		}{{nan, 1, 35}, {1, inf, 35}, {-inf, -1e30, 35}, {nan, nan, 0}, {-inf, -inf, 0}} {
			logits := make([]float32, 300)
			for i := range logits {
				logits[i] = c.rest
			}
			logits[35] = c.special
			for _, how := range []kernels.Sampling{
				{TopP: 1}, {Temperature: 1, TopP: 1}, {Temperature: 1, TopP: 1, Uniform: 1 - 0x1p-24},
				{Temperature: 1, TopK: 5, TopP: 0.5, Uniform: 0.5},
			} {
				require.Equal(t, c.want, sample(logits, how), "%+v of %+v", how, c)
			}
		}
	})
}
