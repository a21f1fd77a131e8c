package engine_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
)

// logitCounter notes the most rows of logits that were computed at once.
type logitCounter struct {
	kernels.Backend
	vocabulary, most int
}

func (c *logitCounter) MatMul(dst, x kernels.Matrix, weights []kernels.Weight) {
	if dst.Cols == c.vocabulary {
		c.most = max(c.most, dst.Rows)
	}
	c.Backend.MatMul(dst, x, weights)
}

func TestScoringAPromptNeverHoldsAllOfItsLogits(t *testing.T) {
	const tokens, vocabulary = 1000, 512
	b := &logitCounter{Backend: newSpy(t, engine.Options{}).Backend, vocabulary: vocabulary}
	e := must(engine.OpenOn(t.Context(), small(engine.Options{}), b))(t)
	defer e.Close()
	for _, pass := range []string{"cold", "again"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c := must(e.Generate(t.Context(), strings.Repeat("#", tokens), engine.Generation{MaxTokens: engine.NoTokens, Logprobs: true}))(t)
		runtime.ReadMemStats(&after)
		require.Len(t, c.PromptLogprobs, tokens-1, pass)
		require.Less(t, int(after.TotalAlloc-before.TotalAlloc), 4*tokens*vocabulary/2, pass)
	}
	require.Positive(t, b.most)
	require.LessOrEqual(t, b.most, 64)
}
