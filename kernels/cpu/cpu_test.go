package cpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kernels/kerneltest"
)

// eachLevel runs a subtest for each level, and skips by name those that this processor lacks.
func eachLevel(t *testing.T, test func(t *testing.T, level string)) {
	for _, level := range cpu.Levels() {
		t.Run(level.Name, func(t *testing.T) {
			if !level.Available {
				t.Skipf("this processor lacks %s", level.Name)
			}
			test(t, level.Name)
		})
	}
}

func open(t testing.TB, level string, threads int) kernels.Backend {
	b, err := cpu.New(cpu.Options{Threads: threads, Level: level})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func TestContract(t *testing.T) {
	eachLevel(t, func(t *testing.T, level string) {
		for _, threads := range []int{1, 2, 5} {
			t.Run(fmt.Sprint(threads, "threads"), func(t *testing.T) {
				kerneltest.Run(t, func(t *testing.T) kernels.Backend { return open(t, level, threads) })
			})
		}
	})
}
