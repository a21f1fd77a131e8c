package models

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

var oneRow = Options{Rows: 1, LogitRows: 1}

// watched shows a test each tensor before the reference back end loads it, and counts buffers.
type watched struct {
	kernels.Backend
	see     func(kernels.Tensor) error
	buffers int
}

func (w *watched) Load(t kernels.Tensor, bias []float32) (kernels.Weight, error) {
	if err := w.see(t); err != nil {
		return nil, err
	}
	return w.Backend.Load(t, bias)
}

func (w *watched) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	return w.Load(t.Arrange(as, order), bias)
}

func (w *watched) Alloc(size int) (kernels.Buffer, error) {
	w.buffers++
	return w.Backend.Alloc(size)
}

func (w *watched) Free(b kernels.Buffer) {
	w.buffers--
	w.Backend.Free(b)
}

func loadedTensors(t *testing.T, c *Checkpoint, weights kernels.DType) (all []kernels.Tensor) {
	b := &watched{Backend: ref.New(), see: func(t kernels.Tensor) error {
		all = append(all, t)
		return nil
	}}
	_, err := Load(t.Context(), c, b, Options{Weights: weights, Rows: 1, LogitRows: 1})
	require.NoError(t, err)
	return all
}

func TestAPassWithoutOutputStoresTheSameKeysAndValues(t *testing.T) {
	for _, name := range []string{"qwen3", "gpt2"} {
		c, ids := open(t, fixtures+name), recorded(t, name).IDs[:20]
		whole, parts := newSequence(t, c, 0), newSequence(t, c, 0)
		parts.feed(ids[:15], false)
		assert.Equal(t, whole.feed(ids, true)[15:], parts.feed(ids[15:], true), name)
	}
}

// idle is a back end whose operations do nothing.
type idle struct {
	kernels.Backend
	products int
}

func (*idle) Embed(kernels.Matrix, kernels.Weight, kernels.Weight)                       {}
func (*idle) Norm(_, _ kernels.Matrix, _ kernels.Norm)                                   {}
func (*idle) GatedMatMul(_, _ kernels.Matrix, _, _ kernels.Weight, _ kernels.Activation) {}
func (*idle) Scale(kernels.Matrix, float32)                                              {}
func (b *idle) Add(_, _ kernels.Matrix, _ float32)                                       { b.products++ }
func (*idle) GELU(kernels.Matrix)                                                        {}
func (*idle) MatMul(kernels.Matrix, kernels.Matrix, []kernels.Weight)                    {}
func (b *idle) MatMulAdd(_, _ kernels.Matrix, _ kernels.Weight)                          { b.products++ }

// attendedRows records the rows of each layer's dst.
type attendedRows struct {
	seal.Mark
	rows []int
}

func (attendedRows) Edit(int, kernels.Matrix) {}

func (a attendedRows) Attend(dst, _ kernels.Matrix, at kernels.Attention) {
	a.rows[at.Layer] = dst.Rows
}

func TestAPassAllocatesNothingAndSkipsWhatNoOutputNeeds(t *testing.T) {
	for _, name := range []string{"llama3", "qwen2", "qwen3", "gpt2", "granite4", "olmo2", "phi3", "gemma3-vision"} {
		b, rows := &idle{Backend: ref.New()}, make([]int, 2)
		m, err := Load(t.Context(), open(t, fixtures+name), b, Options{Rows: 8, LogitRows: 2})
		require.NoError(t, err)
		var step Step = attendedRows{rows: rows}
		m.Forward(5, step, false)
		assert.Equal(t, []int{5, 0}, rows, name)
		assert.Equal(t, 2, b.products, name)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			m.Forward(5, step, true)
			m.Logits(3, 2)
		}), name)
	}
}

func TestTiedEmbeddingsAreLoadedOnce(t *testing.T) {
	// llama3's file has a copy of the embedding as its head, and qwen3's a different matrix.
	for name, want := range map[string]int{"llama": 1, "llama3": 1, "gguf/llama3-F16.gguf": 1, "gpt2": 1, "qwen2": 2, "qwen3": 2} {
		c := open(t, fixtures+name)
		tables := slices.DeleteFunc(loadedTensors(t, c, 0), func(t kernels.Tensor) bool { return t.Rows != c.config.Vocabulary })
		assert.Len(t, tables, want, name)
	}
}

func TestWeightsAsStoredAreNotCopied(t *testing.T) {
	c := open(t, fixtures+"llama")
	assert.Same(t, &c.tensors["model.embed_tokens.weight"].data[0], &loadedTensors(t, c, 0)[0].Data[0])
}

func TestConversionCommutesWithLayout(t *testing.T) {
	tiny, err := Random("tiny")
	require.NoError(t, err)
	for _, c := range []*Checkpoint{tiny, open(t, fixtures+"gpt2"), open(t, fixtures+"gguf/llama-mixed.gguf"), open(t, fixtures+"qwen2")} {
		converted := loadedTensors(t, c, kernels.Q8_0)
		for i, want := range loadedTensors(t, c, 0) {
			if positions := want.Rows == c.config.Window; want.Cols%32 == 0 && !positions {
				want = want.Convert(kernels.Q8_0)
			}
			require.Equal(t, want, converted[i], c.name)
		}
	}
}

func TestCostCountsEveryMatrixThatATokenReads(t *testing.T) {
	const layers, head, norms = 3 * (2*128*64 + 2*64*64 + 3*96*64), 512 * 64, 7 * 64 * 4
	c := open(t, fixtures+"llama")
	assert.Equal(t, Cost{2*(layers+head) + norms, 2 * layers, 2 * head, "bf16"}, newSequence(t, c, 0).model.Cost())
	assert.Equal(t, Cost{(layers+head)/32*34 + norms, 2 * layers, 2 * head, "q8_0"}, newSequence(t, c, kernels.Q8_0).model.Cost())
	assert.Equal(t, "q8_0+q4_0+q5_0+q5_1", newSequence(t, open(t, fixtures+"gguf/llama-mixed.gguf"), 0).model.Cost().Types)
}

func TestAFileCutShortDuringLoadIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut")
	}
	for _, weights := range []kernels.DType{0, kernels.Q8_0} {
		dir := clone(t, "llama")
		var sum byte
		b := &watched{Backend: ref.New(), see: func(t kernels.Tensor) error {
			err := os.Truncate(filepath.Join(dir, weightsFile), 100)
			sum += t.Data[len(t.Data)-1]
			return err
		}}
		_, err := Load(t.Context(), open(t, dir), b, Options{Weights: weights, Rows: 1, LogitRows: 1})
		assert.ErrorContains(t, err, "model.safetensors was cut short", weights)
	}
}

func TestAFailedLoadStopsAndFreesItsBuffers(t *testing.T) {
	full := errors.New("out of memory")
	for _, want := range []error{full, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		loads := 0
		b := &watched{Backend: ref.New(), see: func(kernels.Tensor) error {
			if loads++; loads == 9 {
				cancel()
				if errors.Is(want, full) {
					return full
				}
			}
			return nil
		}}
		_, err := Load(ctx, open(t, fixtures+"llama"), b, oneRow)
		assert.ErrorIs(t, err, want)
		assert.Equal(t, 9, loads)
		assert.Zero(t, b.buffers)
	}
}

func TestLoadRefusesBadOptionsAndAClosedCheckpoint(t *testing.T) {
	c := open(t, fixtures+"llama")
	_, err := Load(t.Context(), c, ref.New(), Options{})
	assert.ErrorContains(t, err, "0 rows")
	_, err = Load(t.Context(), c, ref.New(), Options{Weights: 99, Rows: 1, LogitRows: 1})
	assert.ErrorContains(t, err, "type 99")
	require.NoError(t, c.Close())
	_, err = Load(t.Context(), c, ref.New(), oneRow)
	assert.ErrorContains(t, err, "closed")
}
