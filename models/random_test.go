package models

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

func TestEveryRandomShapeIsLabelledAndHasItsOwnHash(t *testing.T) {
	hashes := map[string]bool{}
	for shape := range shapes {
		c, err := Random(shape)
		require.NoError(t, err)
		assert.True(t, c.Synthetic())
		hashes[hash(t, c)] = true
	}
	assert.Len(t, hashes, len(shapes))
	assert.False(t, open(t, fixtures+"llama").Synthetic())

	_, err := Random("llama-70b")
	assert.ErrorContains(t, err, "gpt2, granite-4.0-350m, llama-3.2-1b, qwen2.5-0.5b")
}

func TestRandomModelsChatInBytes(t *testing.T) {
	c, err := Random("tiny")
	require.NoError(t, err)
	tok, err := c.Tokenizer()
	require.NoError(t, err)
	assert.Equal(t, []int32{'a', ' ', 0, 0xc3, 0xad, '\n'}, tok.Encode("a \x00í\n"))
	assert.Equal(t, "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n", render(t, c))
	assert.Equal(t, "<|endoftext|><|im_end|>", tok.Decode(c.Stop()))
}

func TestRandomWeightsAreTheSameEverywhere(t *testing.T) {
	c, err := Random("tiny")
	require.NoError(t, err)
	h := sha256.New()
	for _, tensor := range loadedTensors(t, c, 0) {
		h.Write(tensor.Data)
	}
	assert.Equal(t, "1 f619a796", fmt.Sprintf("%d %x", randomSeed, h.Sum(nil)[:4]), "other weights need another randomSeed")
}

func TestALargeRandomMatrixHasDistinctRowsInEveryType(t *testing.T) {
	c, err := Random("tiny")
	require.NoError(t, err)
	var made []kernels.Tensor
	b := &watched{Backend: ref.New(), see: func(t kernels.Tensor) error {
		made = append(made, t)
		return nil
	}}
	for _, dtype := range []kernels.DType{0, kernels.Q4_K} {
		c.newLoader(t.Context(), b, 0).randomMatrix("m", 200, 1024, nil, dtype)
	}
	require.Equal(t, made[0].Convert(kernels.Q4_K), made[1])
	rows := map[string]bool{}
	for i := range made[0].Rows {
		rows[string(made[0].Row(i))] = true
	}
	assert.Len(t, rows, 200)
}

func TestTheTinyModelHeedsItsContext(t *testing.T) {
	c, err := Random("tiny")
	require.NoError(t, err)
	winners := map[int]bool{}
	for first := range int32(20) {
		logits := newSequence(t, c, 0).feed([]int32{first, 'a', 'b', 'c'}, true)[3]
		winners[slices.Index(logits, slices.Max(logits))] = true
	}
	assert.Greater(t, len(winners), 4)
}
