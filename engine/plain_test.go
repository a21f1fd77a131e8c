package engine_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
	"github.com/divkv/divkv/models"
)

// causalStep is ordinary attention, with nothing of the cache or the runner in it.
type causalStep struct {
	seal.Mark
	backend kernels.Backend
}

func (*causalStep) Edit(int, kernels.Matrix) {}

func (s *causalStep) Attend(dst, qkv kernels.Matrix, a kernels.Attention) {
	s.backend.Attend(dst, qkv, a)
}

// plainLogprobs returns the log-probability of each token of an answer, from one pass on the reference.
func plainLogprobs(t *testing.T, path string, prompt, answer []int32) (logprobs []float64) {
	checkpoint, err := models.Open(path)
	require.NoError(t, err)
	defer checkpoint.Close()
	b, c, tokens := ref.New(), checkpoint.Config(), slices.Concat(prompt, answer)
	defer b.Close()
	n, pages := len(tokens), []int32{}
	for page := range kernels.PagesFor(n) {
		pages = append(pages, int32(page))
	}
	model, err := models.Load(t.Context(), checkpoint, b, models.Options{Weights: kernels.F32, Rows: n, LogitRows: len(answer), Positions: n})
	require.NoError(t, err)
	pool := kernels.Pool{Layout: kernels.Layout{Layers: c.Layers, KVHeads: c.KVHeads, HeadDim: c.HeadDim, Type: kernels.F32}}
	pool.Buffer, err = b.Alloc(len(pages) * pool.Layout.PageBytes())
	require.NoError(t, err)
	step := &causalStep{seal.Mark{}, b}
	require.NoError(t, b.Prepare(kernels.Limits{
		Rows: n, Sequences: 1, DecodeRows: 1, Runs: 1, Pages: len(pages), Positions: n, Heads: c.Heads, Vocabulary: c.Vocabulary, Pools: []kernels.Pool{pool},
	}))
	var plan kernels.Plan
	plan.AddRun(kernels.Run{Len: n}, pages)
	plan.AddSequence(tokens, kernels.NeutralGate)
	var logits kernels.Matrix
	require.NoError(t, b.Run(&plan, func() {
		model.Forward(n, step, true)
		logits = model.Logits(len(prompt)-1, len(answer))
	}))
	require.NoError(t, b.Sync())
	for i, token := range answer {
		var sum float64
		for _, logit := range logits.Row(i) {
			sum += math.Exp(float64(logit))
		}
		logprobs = append(logprobs, float64(logits.Row(i)[token])-math.Log(sum))
	}
	return logprobs
}
