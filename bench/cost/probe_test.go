package cost

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/kernels"
)

func onEngine(t *testing.T, device string, test func(*testing.T, profiled)) {
	t.Run(device, func(t *testing.T) {
		if device == "cuda" {
			cudatest.Driver(t)
		}
		p, err := openProfiled(t.Context(), engine.Options{Model: "random:tiny", Device: device, Threads: 1, L1: 512, L2: 1024, Batch: 2})
		require.NoError(t, err)
		defer func() { require.NoError(t, p.Close()) }()
		test(t, p)
	})
}

func take(t *testing.T, p profiled) (prefill, decode work) {
	prefill, decode, err := p.takeWork(t.Context())
	require.NoError(t, err)
	return prefill, decode
}

func TestAProfiledEngineCountsWhatItsStepsDo(t *testing.T) {
	for _, device := range []string{"cpu", "cuda"} {
		onEngine(t, device, func(t *testing.T, p profiled) {
			timer, err := p.Engine.Probe().NewProbe(t.Context(), probe.Scene{Mode: probe.Flat, Active: 70, Room: 11, Sequences: 2})
			require.NoError(t, err)
			defer timer.Close()
			take(t, p)
			_, err = timer.Prefill(t.Context(), 11)
			require.NoError(t, err)
			_, err = timer.Decode(t.Context(), 3)
			require.NoError(t, err)

			// The model has 2 layers of 4 heads of 32. Prefill skips the last layer's attention.
			const pair = 4 * 4 * 32
			prefill, decode := take(t, p)
			cost := p.Info().Cost
			require.Equal(t, []int{1, 4}, []int{prefill.Steps, decode.Steps})
			require.EqualValues(t, pair*(71+80)*5, prefill.AttentionFLOPs)
			require.EqualValues(t, 2*pair*(81+2*(71+72+73)), decode.AttentionFLOPs)
			require.EqualValues(t, 512*(81+2*(71+72+73)), decode.AttentionBytes)
			require.Equal(t, 7*(cost.LayerFLOPs+cost.HeadFLOPs), decode.WeightFLOPs)
			require.Equal(t, 4*cost.WeightBytes, decode.WeightBytes)
			require.Equal(t, device == "cpu", decode.Attention > 0)
		})
	}
}

func TestAProbesTurnAttendsToWhatItPagesInAndLeavesNoTrace(t *testing.T) {
	for _, device := range []string{"cpu", "cuda"} {
		onEngine(t, device, func(t *testing.T, p profiled) {
			timer, err := p.Engine.Probe().NewProbe(t.Context(), probe.Scene{Mode: probe.Tiered, Active: 64, Cold: 1024, Room: 4})
			require.NoError(t, err)
			before := p.Pools()
			require.EqualValues(t, 1024*512, before[2].Bytes)
			_, bytes, err := timer.PageIn(t.Context(), 257)
			require.NoError(t, err)
			require.EqualValues(t, 512*512, bytes)

			take(t, p)
			_, err = timer.Turn(t.Context(), 256, 2, 1)
			require.NoError(t, err)
			_, decode := take(t, p)
			require.EqualValues(t, 512*(2*(64+256)+2+3), decode.AttentionBytes)
			_, err = timer.Turn(t.Context(), 256, 3, 2)
			require.ErrorContains(t, err, "room for 1 to 4")
			_, _, err = timer.PageIn(t.Context(), 1025)
			require.ErrorContains(t, err, "4 cold spans")
			require.Equal(t, before, p.Pools())

			timer.Close()
			for _, pool := range p.Pools() {
				require.Zero(t, pool.Bytes)
			}
		})
	}
}

func TestPreviewNamesTheViewAndDemoteSendsItToL3(t *testing.T) {
	onEngine(t, "cpu", func(t *testing.T, p profiled) {
		w, err := p.NewWorkspace(t.Context(), engine.Settings{L2: 400})
		require.NoError(t, err)
		defer w.Close()
		_, err = w.Add(t.Context(), record.Provenance{}, strings.Repeat("The tide rose. ", 80)+"The lamp is green.")
		require.NoError(t, err)
		spans, err := w.Preview(t.Context(), "Which lamp?")
		require.NoError(t, err)
		require.NotEmpty(t, spans)
		for _, demote := range []bool{false, false, true} {
			if demote {
				require.NoError(t, p.Engine.Probe().Demote(t.Context()))
			}
			answer, err := w.Ask(t.Context(), "Which lamp?", engine.Generation{MaxTokens: 1})
			require.NoError(t, err)
			require.Equal(t, demote, answer.Usage.PagedIn > 0)
			require.Len(t, answer.Sources, len(spans))
			for i, s := range answer.Sources {
				require.Equal(t, spans[i], s.Span)
			}
		}
	})
}

func TestTheLimitsOfAGPUAreCopiesThatLeakNothing(t *testing.T) {
	cudatest.Driver(t)
	b, err := cuda.Open(0)
	require.NoError(t, err)
	defer b.Close()
	l, err := copyPeaks(b, 1<<20)
	require.NoError(t, err)
	require.Positive(t, l.ReadBytes)
	require.Positive(t, l.UploadBytes)
}

func TestWhatAWindowHidesIsNotCounted(t *testing.T) {
	plan := new(kernels.Plan)
	plan.AddRun(kernels.Run{Len: 30}, []int32{0})
	plan.AddRun(kernels.Run{Len: 10, Offset: 30}, []int32{1})
	plan.AddSequence(make([]int32, 4), kernels.NeutralGate)
	for window, want := range map[int][2]int64{0: {37 + 38 + 39 + 40, 40}, 38: {37 + 3*38, 40}, 20: {4 * 20, 23}, 2: {4 * 2, 5}} {
		pairs, keys := reach(plan, window)
		require.Equal(t, want, [2]int64{pairs, keys}, "window %d", window)
	}
}
