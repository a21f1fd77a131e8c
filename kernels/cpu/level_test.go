package cpu

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

func TestLevelsAreChosenByNameOrRefused(t *testing.T) {
	for _, c := range []struct {
		asked         string
		best, want    isa.Level
		name, problem string
	}{
		{asked: "", best: isa.BF16, want: isa.BF16, name: "avx512"},
		{asked: "", best: isa.AVX2, want: isa.AVX2, name: "avx2"},
		{asked: "avx512-vnni", best: isa.BF16, want: isa.VNNI, name: "avx512-vnni"},
		{asked: "portable", best: isa.BF16, want: isa.Portable, name: "portable"},
		{asked: "avx512", best: isa.AVX2,
			problem: `this processor lacks the instructions of CPU level "avx512"; choose from portable, avx2`},
		{asked: "neon", best: isa.Portable, problem: `there is no CPU level "neon"; choose from portable`},
	} {
		level, name, err := chooseLevel(c.asked, c.best)
		if c.problem != "" {
			require.EqualError(t, err, c.problem)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, c.want, level)
		require.Equal(t, c.name, name)
	}
}

// misattending swaps two elements of each attention output.
type misattending struct{ kernels.Backend }

func (b misattending) Attend(dst, qkv kernels.Matrix, a kernels.Attention) {
	b.Backend.Attend(dst, qkv, a)
	row := dst.Row(0)
	row[0], row[1] = row[1], row[0]
}

// idle multiplies nothing.
type idle struct{ kernels.Backend }

func (idle) MatMul(_, _ kernels.Matrix, _ []kernels.Weight) {}

func TestTheSelfCheckNamesAWrongKernel(t *testing.T) {
	require.ErrorContains(t, selfCheck(misattending{newBackend(isa.Best(), 1)}), "Attend differs")
	require.ErrorContains(t, selfCheck(idle{newBackend(isa.Best(), 1)}), "MatMul of f32 differs")
}

func BenchmarkSelfCheck(b *testing.B) {
	for b.Loop() {
		require.NoError(b, selfCheck(newBackend(isa.Best(), 1)))
	}
}
