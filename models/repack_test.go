package models

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
)

func openCPU(t *testing.T) kernels.Backend {
	b, err := cpu.New(cpu.Options{Threads: 2})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

// arranging repacks by way of a copy.
type arranging struct{ kernels.Backend }

func (a arranging) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	return a.Load(t.Arrange(as, order), bias)
}

func TestRepackingGivesTheWeightsThatACopyDoes(t *testing.T) {
	for _, name := range []string{"llama", "gpt2", "gguf/llama-mixed.gguf", "gguf/llama3-F16.gguf"} {
		c, b := open(t, fixtures+name), openCPU(t)
		for _, as := range []kernels.DType{0, kernels.Q8_0, kernels.Q5_1} {
			direct, copying := c.newLoader(t.Context(), b, as), c.newLoader(t.Context(), arranging{b}, as)
			for _, matrix := range []string{"token_embd.weight", "blk.0.attn_q.weight", "blk.0.attn_k.weight", "blk.0.ffn_up.weight"} {
				stored := c.tensors[c.spell(matrix)]
				if stored == nil {
					continue
				}
				rows, cols := int(stored.shape[0]), int(stored.shape[1])
				if stored.transposed {
					rows, cols = cols, rows
				}
				values := func(l *loader) []float32 {
					w, _ := l.matrix(matrix, rows, cols, nil, as)
					require.NoError(t, l.err)
					all := make([]float32, rows*cols)
					for i := range rows {
						w.(interface{ Row([]float32, int) }).Row(all[i*cols:], i)
					}
					return all
				}
				require.Equal(t, values(copying), values(direct), "%s of %s as %s", matrix, name, as)
			}
		}
	}
}

// cutting cuts a file short when a tensor is about to be repacked.
type cutting struct {
	kernels.Backend
	path string
}

func (c cutting) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	if err := os.Truncate(c.path, 100); err != nil {
		return nil, err
	}
	return c.Backend.Repack(t, as, order, bias)
}

func TestAFileCutShortWhileItIsRepackedIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut")
	}
	dir := clone(t, "llama")
	b := cutting{openCPU(t), filepath.Join(dir, weightsFile)}
	_, err := Load(t.Context(), open(t, dir), b, Options{Weights: kernels.Q8_0, Rows: 1, LogitRows: 1})
	require.ErrorContains(t, err, "model.safetensors was cut short")
}
