package engine_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/kernels"
)

// crowdedGPU has so many bytes free, and may refuse every weight.
type crowdedGPU struct {
	kernels.GPU
	free     int
	refusal  error
	prepared *[]kernels.Pool // unless nil, it is given the pools that steps attend to
}

func (g crowdedGPU) Available() (int, error) { return g.free, nil }

func (g crowdedGPU) Prepare(limits kernels.Limits) error {
	if g.prepared != nil {
		*g.prepared = limits.Pools
	}
	return g.GPU.Prepare(limits)
}

func (g crowdedGPU) Load(t kernels.Tensor, bias []float32) (kernels.Weight, error) {
	if g.refusal != nil {
		return nil, g.refusal
	}
	return g.GPU.Load(t, bias)
}

// openCrowded opens a small model with default pools, where every GPU is like g.
func openCrowded(t *testing.T, o engine.Options, g crowdedGPU) (*engine.Engine, error) {
	o.DataPath, o.L3 = "none", 1<<20
	o.Probe = &probe.Options{Wrap: func(b kernels.Backend) kernels.Backend {
		var ok bool
		if g.GPU, ok = b.(kernels.GPU); ok {
			return g
		}
		return b
	}}
	e, err := engine.Open(t.Context(), o)
	if err == nil {
		t.Cleanup(func() { require.NoError(t, e.Close()) })
	}
	return e, err
}

func TestAutoFallsBackToTheCPUAndSaysWhy(t *testing.T) {
	cudatest.Driver(t)
	o, refusal := engine.Options{Model: checkpoints + "llama"}, errors.New("the GPU is on fire")
	info := must(openCrowded(t, o, crowdedGPU{free: 1 << 30}))(t).Info()
	require.True(t, info.Backend.GPU)
	require.Empty(t, info.Warnings)

	broken := crowdedGPU{free: 1 << 30, refusal: refusal}
	e := must(openCrowded(t, o, broken))(t)
	require.False(t, e.Info().Backend.GPU)
	require.Regexp(t, "^cuda:0 was passed over: .*the GPU is on fire", e.Info().Warnings[0])
	require.NotEmpty(t, must(e.Continue(t.Context(), []int32{1, 2}, brief))(t).Tokens)

	named, placed, missing := o, o, o
	named.Device, missing.Model = "cuda", t.TempDir()
	require.NoError(t, placed.Place.Set("l1=gpu"))
	_, err := openCrowded(t, named, broken)
	require.ErrorIs(t, err, refusal)
	_, err = openCrowded(t, placed, broken)
	require.ErrorContains(t, err, refusal.Error(), "the CPU's own failure hides the cause")
	_, err = openCrowded(t, missing, broken)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "passed over")
}

func TestAutoIsSilentOnlyWhereThereIsNoDriver(t *testing.T) {
	cudatest.Driver(t) // to skip where a driver cannot be loaded
	for driver, warnings := range map[string]int{t.TempDir() + "/libcuda.so.1": 0, "libm.so.6": 1} {
		t.Setenv("DIVKV_CUDA_DRIVER", driver)
		require.Len(t, must(openCrowded(t, engine.Options{Model: checkpoints + "llama"}, crowdedGPU{}))(t).Info().Warnings, warnings)
	}
}

func TestDefaultPoolsFitTheGPUsFreeMemory(t *testing.T) {
	cudatest.Driver(t)
	o := engine.Options{Model: checkpoints + "llama", Device: "cuda"}
	need := must(engine.MemoryFor(t.Context(), o))(t)
	pools := need.Pools[0].Bytes + need.Pools[1].Bytes
	// open returns the bytes of the pools on a GPU that has so many beside the weights, and the warnings.
	open := func(o engine.Options, spare int64) (taken int, warnings []string) {
		var allocated []kernels.Pool
		g := crowdedGPU{free: int(need.Weights + spare), prepared: &allocated}
		warnings = must(openCrowded(t, o, g))(t).Info().Warnings
		return allocated[0].Buffer.Size + allocated[1].Buffer.Size, warnings
	}
	taken, warnings := open(o, 2*pools)
	require.EqualValues(t, pools, taken)
	require.Empty(t, warnings)

	taken, warnings = open(o, pools)
	require.LessOrEqual(t, int64(taken), pools/2)
	require.Greater(t, int64(taken), pools/8)
	require.Regexp(t, `^to fit the GPU's free memory, L1 holds \d+ tokens`, warnings[0])

	given, elsewhere := o, o
	given.L1, given.L2 = 4096, 4096
	require.NoError(t, elsewhere.Place.Set("l1=host,l2=host"))
	for _, o := range []engine.Options{given, elsewhere} {
		roomy, _ := open(o, 2*pools)
		taken, warnings = open(o, 0)
		require.Equal(t, roomy, taken)
		require.Empty(t, warnings)
	}
}
