//go:build unix

package cpu_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edsrzf/mmap-go"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// mapFile returns a mapped file of zeros, and a function that cuts the file to nothing.
func mapFile(t *testing.T, size int) (memory []byte, cut func()) {
	file, err := os.Create(filepath.Join(t.TempDir(), "mapped"))
	require.NoError(t, err)
	require.NoError(t, file.Truncate(int64(size)))
	mapping, err := mmap.Map(file, mmap.RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, mapping.Unmap())
		require.NoError(t, file.Close())
	})
	return mapping, func() { require.NoError(t, file.Truncate(0)) }
}

const faultMessage = "its file was cut short"

func TestAPoolWhoseFileIsCutShortGivesAnErrorAndTheBackEndGoesOn(t *testing.T) {
	eachLevel(t, func(t *testing.T, level string) {
		b := open(t, level, 3)
		good, small := newPool(t, b, kernels.F16, 4), newPool(t, b, kernels.Q8_0, 1)
		memory, cut := mapFile(t, good.Buffer.Size)
		buffer, err := b.Attach(memory, false)
		require.NoError(t, err)
		gone := kernels.Pool{Buffer: buffer, Layout: good.Layout}
		require.NoError(t, b.Prepare(kernels.Limits{
			Rows: 40, Sequences: 1, DecodeRows: 1, Runs: 2, Pages: 8, Positions: 256, Heads: heads, Vocabulary: 1,
			Pools: []kernels.Pool{good, gone},
		}))
		qkv, out := noiseMatrix(t, b, 40, (heads+2*kvHeads)*headDim), noiseMatrix(t, b, 40, heads*headDim)
		step := func(phase kernels.Phase, rows, seenPool, ownPool int) {
			plan := &kernels.Plan{Phase: phase}
			plan.AddRun(kernels.Run{Pool: seenPool, Len: 150}, []int32{1, 2, 3})
			plan.AddRun(kernels.Run{Pool: ownPool, Len: rows}, []int32{0})
			plan.AddSequence(make([]int32, rows), kernels.NeutralGate)
			require.NoError(t, b.Run(plan, func() { b.Attend(out.Slice(0, rows), qkv.Slice(0, rows), kernels.Attention{Scale: 0.1}) }))
		}
		healthy := func() []byte {
			b.Zero(out.Buffer)
			step(kernels.Decode, 1, 0, 0)
			result := make([]byte, 4*out.Cols)
			require.NoError(t, b.Read(result, out.Buffer))
			return result
		}
		want := healthy()
		cut()
		for name, touch := range map[string]func(){
			"prefill reads":   func() { step(kernels.Prefill, 40, 1, 0) },
			"prefill stores":  func() { step(kernels.Prefill, 40, 0, 1) },
			"decode reads":    func() { step(kernels.Decode, 1, 1, 0) },
			"decode stores":   func() { step(kernels.Decode, 1, 0, 1) },
			"copy from":       func() { b.CopyPages(good, gone, []kernels.Move{{}}) },
			"copy to":         func() { b.CopyPages(gone, good, []kernels.Move{{}}) },
			"conversion from": func() { b.CopyPages(small, gone, []kernels.Move{{}}) },
			"zero":            func() { b.Zero(buffer) },
			"write":           func() { b.Write(buffer, []byte{1}) },
		} {
			touch()
			require.ErrorContains(t, b.Sync(), faultMessage, name)
			require.Equal(t, want, healthy(), name)
		}
		require.ErrorContains(t, b.Read(make([]byte, 8), buffer), faultMessage)
	})
}

// A back end may keep a tensor's bytes or repack them, so the fault comes in Load or in a step.
func TestAWeightWhoseFileIsCutShortGivesAnError(t *testing.T) {
	eachLevel(t, func(t *testing.T, level string) {
		const size = 256
		b := open(t, level, 3)
		prepare(t, b, 1, newPool(t, b, kernels.F16, 1))
		x, dst := noiseMatrix(t, b, 1, size), noiseMatrix(t, b, 1, size)
		memory, cut := mapFile(t, 4*size*size)
		cut()
		for _, dtype := range kernels.DTypes() {
			w, err := b.Load(kernels.Tensor{Type: dtype, Rows: size, Cols: size, Data: memory[:dtype.Size(size*size)]}, nil)
			if err != nil {
				require.ErrorContains(t, err, faultMessage, dtype)
				continue
			}
			for _, phase := range []kernels.Phase{kernels.Prefill, kernels.Decode} {
				require.NoError(t, b.Run(planOf(phase, 1, 1), func() { b.MatMulAdd(dst, x, w) }))
				require.ErrorContains(t, b.Sync(), faultMessage, dtype)
			}
		}
	})
}
