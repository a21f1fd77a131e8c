package engine_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kernels"
)

func TestWeightsThatAreCopiedOverARunningEngineNeverReachTheArchive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be copied over")
	}
	model, archive := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(model, os.DirFS(checkpoints+"llama")))
	weights := filepath.Join(model, "model.safetensors")
	require.NoError(t, os.Chtimes(weights, time.Time{}, time.Unix(1e9, 0)))
	original := must(os.ReadFile(weights))(t)
	other := slices.Clone(original)
	for i := len(other) - 1; i > len(other)/2; i -= 6 {
		other[i] ^= 0x80 // a sign
	}

	// ask answers from a new engine, and calls before between opening the workspace and the turn.
	ask := func(storage engine.Storage, before func()) (*engine.Answer, error) {
		e := must(engine.Open(t.Context(), small(engine.Options{Model: model, Threads: 1})))(t)
		defer e.Close()
		w := must(e.OpenWorkspace(t.Context(), storage, engine.Settings{}))(t)
		defer w.Close()
		must(w.Add(t.Context(), record.Provenance{Name: "note"}, "The key is under the mat."))(t)
		before()
		return w.Ask(t.Context(), "Where is the key?", engine.Generation{MaxTokens: 3, Logprobs: true})
	}
	cold := must(ask(engine.Storage{}, func() {}))(t)
	stored := func() engine.Storage { return engine.Storage{Dir: t.TempDir(), Archive: archive} }

	_, err := ask(stored(), func() { require.NoError(t, os.WriteFile(weights, other, 0o600)) })
	require.ErrorContains(t, err, "was written to while it was in use")
	require.NoError(t, os.WriteFile(weights, original, 0o600))
	assert.Equal(t, cold.Logprobs, must(ask(stored(), func() {}))(t).Logprobs)

	renamed := must(ask(engine.Storage{Dir: t.TempDir()}, func() {
		require.NoError(t, os.WriteFile(weights+".new", other, 0o600))
		require.NoError(t, os.Rename(weights+".new", weights))
	}))(t)
	assert.Equal(t, cold.Logprobs, renamed.Logprobs, "a file that is replaced by a rename stays in use")
}

func TestMemoryForTellsWhatOpenLoads(t *testing.T) {
	// The head of each of these is its embedding, so a token reads all the weights.
	for _, model := range []string{"llama", "llama3", "gguf/llama-mixed.gguf", "split/llama-Q4_0-00001-of-00003.gguf"} {
		for _, weights := range []kernels.DType{0, kernels.F32, kernels.Q8_0} {
			o := small(engine.Options{Model: checkpoints + model, Threads: 1, Weights: weights, RestingKV: kernels.F32})
			m, e := must(engine.MemoryFor(t.Context(), o))(t), must(engine.Open(t.Context(), o))(t)
			info := e.Info()
			require.NoError(t, e.Close())
			assert.Equal(t, info.Cost.WeightBytes, m.Weights, model)
			assert.EqualValues(t, info.KV.PageBytes(), m.Token["f16"]*kernels.PageTokens)
			assert.Equal(t, engine.PoolSize{Tokens: o.L1, Bytes: int64(o.L1) * m.Token["f16"]}, m.Pools[0])
			assert.InDelta(t, o.L3, int64(m.Pools[2].Tokens)*m.Token["f32"], float64(info.RestingKV.PageBytes()))
		}
	}
}

func TestMemoryForCountsAHeadOfItsOwn(t *testing.T) {
	for _, model := range []string{"qwen2", "qwen3", "gguf/qwen3-Q8_0.gguf"} {
		o := small(engine.Options{Model: checkpoints + model, Threads: 1, Weights: kernels.F32})
		m, e := must(engine.MemoryFor(t.Context(), o))(t), must(engine.Open(t.Context(), o))(t)
		info := e.Info()
		require.NoError(t, e.Close())
		assert.Equal(t, info.Cost.WeightBytes+int64(4*info.Config.Vocabulary*info.Config.Dim), m.Weights, model)
	}
}
