package cpu

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

func TestLevelsAreChosenByNameOrRefused(t *testing.T) {
	x86 := func(best isa.Level) processor { return processor{isa.Of("amd64"), best, best} }
	arm := func(best, fastest isa.Level) processor { return processor{isa.Of("arm64"), best, fastest} }
	for _, c := range []struct {
		asked         string
		on            processor
		want          isa.Level
		name, problem string
	}{
		{asked: "", on: x86(isa.BF16), want: isa.BF16, name: "avx512"},
		{asked: "", on: x86(isa.AVX2), want: isa.AVX2, name: "avx2"},
		{asked: "avx512-vnni", on: x86(isa.BF16), want: isa.VNNI, name: "avx512-vnni"},
		{asked: "portable", on: x86(isa.BF16), want: isa.Portable, name: "portable"},
		{asked: "avx512", on: x86(isa.AVX2),
			problem: `this processor lacks the instructions of CPU level "avx512"; choose from portable, avx2`},
		{asked: "neon", on: x86(isa.Portable), problem: `there is no CPU level "neon"; choose from portable`},
		{asked: "", on: arm(isa.NEONBF16, isa.NEONBF16), want: isa.NEONBF16, name: "neon-bf16"},
		{asked: "", on: arm(isa.NEONBF16, isa.NEONDot), want: isa.NEONDot, name: "neon-dot"},
		{asked: "neon-i8mm", on: arm(isa.NEONBF16, isa.NEONDot), want: isa.NEONI8MM, name: "neon-i8mm"},
		{asked: "neon-dot", on: arm(isa.NEON, isa.NEON),
			problem: `this processor lacks the instructions of CPU level "neon-dot"; choose from portable, neon`},
		{asked: "avx2", on: arm(isa.NEON, isa.NEON), problem: `there is no CPU level "avx2"; choose from portable, neon`},
	} {
		level, name, err := c.on.chooseLevel(c.asked)
		if c.problem != "" {
			require.EqualError(t, err, c.problem)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, c.want, level)
		require.Equal(t, c.name, name)
	}
}

// The tests skip a level that is not found, so an emulator's script says which it has.
func TestAnEmulatedProcessorsLevelIsFound(t *testing.T) {
	want := os.Getenv("DIVKV_TEST_LEVEL")
	if want == "" {
		t.Skip("DIVKV_TEST_LEVEL is not set")
	}
	require.Equal(t, want, isa.Best().String())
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
