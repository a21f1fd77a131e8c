package cpu_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

// The runtime derives GOMAXPROCS from a container's CPU quota, unless go.mod asks for an older Go's ways.
func TestThreadsFollowTheQuotaAndNotTheHost(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, quota := range []int{1, runtime.NumCPU() + 1} {
		runtime.GOMAXPROCS(quota)
		require.Equal(t, quota, open(t, "", 0).Info().Threads)
	}
	info, ok := debug.ReadBuildInfo()
	require.True(t, ok)
	require.NotContains(t, info.String(), "containermaxprocs=0")
}
