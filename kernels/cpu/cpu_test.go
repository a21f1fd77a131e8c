package cpu_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kernels/kerneltest"
	"github.com/divkv/divkv/kernels/ref"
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

func TestMisuseGivesAnError(t *testing.T) {
	for _, threads := range []int{-1, 1 << 20} {
		_, err := cpu.New(cpu.Options{Threads: threads})
		require.ErrorContains(t, err, "choose 1 to 1024")
	}
	b := open(t, "", 0)
	require.ErrorContains(t, b.Run(planOf(kernels.Decode, 1, 1), func() {}), "must be prepared")
	_, err := b.Alloc(1 << 60)
	require.ErrorContains(t, err, "cannot allocate")

	pool := newPool(t, b, kernels.F16, 2)
	b.CopyPages(pool, pool, []kernels.Move{{From: 0, To: 2}})
	require.EqualError(t, b.Sync(), "cannot copy page 0 of 2 to page 2 of 2")
	other := pool
	other.Layout.Layers--
	b.CopyPages(other, pool, []kernels.Move{{From: 0, To: 1}})
	require.ErrorContains(t, b.Sync(), "cannot copy pages of")

	_, _, ok := cpu.Limits(ref.New())
	require.False(t, ok)
}

func TestLargeBuffersStayOffTheGoHeap(t *testing.T) {
	b := open(t, "", 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	buffer, err := b.Alloc(256 << 20)
	require.NoError(t, err)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
	b.Free(buffer)
	require.NoError(t, b.Sync())
}
