package runner_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/models"
)

// spoiler is a Screener that spoils every product it may.
type spoiler struct {
	kernels.Backend
	screens int
}

func (s *spoiler) Screen(dst, x kernels.Matrix, w kernels.Weight) {
	s.screens++
	s.MatMul(dst, x, []kernels.Weight{w})
	for r := range dst.Rows {
		top := slices.Max(dst.Row(r))
		for i, v := range dst.Row(r) {
			if v < top {
				dst.Row(r)[i] = math.Nextafter32(top, v)
			}
		}
	}
}

func TestScreeningChangesNoTokenAndNoLogitThatIsRead(t *testing.T) {
	const greedily, hotly, penalised = 0, 1, 2
	steps := []struct {
		second       int // how the second row is sampled
		read, screen bool
	}{
		{greedily, false, true}, {greedily, true, true}, {greedily, true, false}, {greedily, false, false}, {greedily, false, true},
		{hotly, false, false}, {penalised, true, false}, {greedily, false, false}, {greedily, true, true},
	}
	seen := make([]int32, 500)
	for i := range seen {
		seen[i] = int32(i)
	}
	samplings := []kernels.Sampling{
		greedily: greedy, hotly: {Temperature: 1, TopP: 1, Penalty: 1, Uniform: 0.5}, penalised: {TopP: 1, Penalty: 100, Seen: seen},
	}
	screening := &spoiler{}
	var tokens [2][]int32
	var logits [2][]float32
	for side := range 2 {
		checkpoint, err := models.Open(testdata + "models/llama")
		require.NoError(t, err)
		b, err := cpu.New(cpu.Options{Threads: 1})
		require.NoError(t, err)
		if side == 0 {
			b = struct{ kernels.Backend }{b} // no Screener
		} else {
			screening.Backend, b = b, screening
		}
		r := rigOf(t, checkpoint, b, runner.Config{Batch: 2, Runs: 2, Positions: 64})
		rows := []*runner.Row{{Token: 5, Sampling: greedy}, {Token: 9}}
		for _, row := range rows {
			row.Sequence = *r.sequence(kvcache.Command, len(steps))
		}
		for i, step := range steps {
			rows[1].Sampling, screening.screens = samplings[step.second], 0
			require.NoError(t, r.Decode(rows))
			require.Equal(t, side == 1 && step.screen, screening.screens == 1, "step %d", i)
			for j, row := range rows {
				tokens[side] = append(tokens[side], row.Token)
				if step.read {
					all, err := r.Logits(j)
					require.NoError(t, err)
					logits[side] = append(logits[side], all...)
				}
			}
		}
	}
	require.Equal(t, tokens[0], tokens[1])
	require.Equal(t, logits[0], logits[1])
}
