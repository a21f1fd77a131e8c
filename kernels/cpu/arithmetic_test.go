package cpu

import (
	"fmt"
	"hash/crc32"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

func TestEveryLevelHasItsOwnArithmetic(t *testing.T) {
	names := map[string]bool{}
	for _, level := range isa.All() {
		names[arithmetic(level)] = true
	}
	require.Len(t, names, len(isa.All()))

	b, err := New(Options{})
	require.NoError(t, err)
	require.Equal(t, arithmetic(isa.Fastest()), b.Info().Arithmetic)
	require.NoError(t, b.Close())
}

func TestResultsChangeOnlyWithTheVersion(t *testing.T) {
	level := isa.AVX2
	if runtime.GOARCH == "arm64" {
		level = isa.NEON
	}
	want, recorded := map[string]string{
		fmt.Sprintf("cpu v%d amd64 avx2", arithmeticVersion):       "v1 10f88499",
		fmt.Sprintf("cpu v%d arm64 neon fused", arithmeticVersion): "v1 ae83482f",
	}[arithmetic(level)]
	if isa.Best() < level || !recorded {
		t.Skip("the results are recorded for avx2 and neon, with the compiler's default settings")
	}
	outcomes, err := newProbe().run(newBackend(level, 1))
	require.NoError(t, err)
	var sum uint32
	for _, o := range outcomes {
		sum = crc32.Update(sum, crc32.IEEETable, kernels.Bytes(o.values))
	}
	require.Equal(t, want, fmt.Sprintf("v%d %08x", arithmeticVersion, sum),
		"unless only the probe has changed, raise arithmeticVersion; then record the new sum here")
}
