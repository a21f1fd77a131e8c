package cuda_test

import (
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

// rig is a back end and seeded numbers, so that two rigs given the same calls hold the same data.
type rig struct {
	kernels.Backend
	t      testing.TB
	random *rand.Rand
}

func newRig(t testing.TB, b kernels.Backend) *rig {
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return &rig{b, t, rand.New(rand.NewPCG(3, 4))}
}

// open returns a rig on the driver that is in use.
func open(t testing.TB) *rig {
	b, err := cuda.Open(0)
	require.NoError(t, err)
	return newRig(t, b)
}

// agree fails unless compute gives the reference's numbers, within a share of their typical size.
func agree(t *testing.T, tolerance float64, compute func(*rig) []float32) {
	t.Helper()
	cudatest.Driver(t)
	got, want := compute(open(t)), compute(newRig(t, ref.New()))
	require.Len(t, got, len(want))
	var squares float64
	for _, v := range want {
		squares += float64(v) * float64(v)
	}
	require.Positive(t, squares)
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*math.Sqrt(squares/float64(len(want)))) {
			t.Fatalf("result %d of %d is %g, want %g", i, len(want), got[i], want[i])
		}
	}
}

func (r *rig) normal(n int, deviation float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.random.NormFloat64() * deviation)
	}
	return values
}

func (r *rig) alloc(size int) kernels.Buffer {
	b, err := r.Alloc(size)
	require.NoError(r.t, err)
	return b
}

func (r *rig) upload(values []float32) kernels.Buffer {
	b, err := kernels.Upload(r, values)
	require.NoError(r.t, err)
	return b
}

func (r *rig) bytes(b kernels.Buffer) []byte {
	data := make([]byte, b.Size)
	require.NoError(r.t, r.Read(data, b))
	return data
}

func (r *rig) floats(b kernels.Buffer) []float32 { return kernels.As[float32](r.bytes(b)) }

func (r *rig) matrix(rows, cols int, deviation float64) kernels.Matrix {
	return kernels.Matrix{Buffer: r.upload(r.normal(rows*cols, deviation)), Rows: rows, Cols: cols, Stride: cols}
}

func (r *rig) weight(dtype kernels.DType, rows, cols int) kernels.Weight {
	t := kernels.Tensor{Type: kernels.F32, Rows: rows, Cols: cols, Data: kernels.Bytes(r.normal(rows*cols, 1/math.Sqrt(float64(cols))))}
	w, err := r.Load(t.Convert(dtype), r.normal(rows, 1))
	require.NoError(r.t, err)
	return w
}

func (r *rig) pool(layout kernels.Layout, pages int) kernels.Pool {
	return kernels.Pool{Buffer: r.alloc(pages * layout.PageBytes()), Layout: layout}
}

func (r *rig) run(plan *kernels.Plan, body func()) {
	require.NoError(r.t, r.Run(plan, body))
	require.NoError(r.t, r.Sync())
}

var smallLayout = kernels.Layout{Layers: 2, KVHeads: 1, HeadDim: 32, Type: kernels.F16}

func limits(heads, vocabulary int, pools ...kernels.Pool) kernels.Limits {
	return kernels.Limits{
		Rows: 150, Sequences: 20, DecodeRows: 20, Runs: 80, Pages: 700, Positions: 400, Heads: heads, Vocabulary: vocabulary, Pools: pools,
	}
}

// plain prepares the back end, and returns a plan for operations that do not attend.
func (r *rig) plain(phase kernels.Phase, rows, vocabulary int) *kernels.Plan {
	require.NoError(r.t, r.Prepare(limits(1, vocabulary, r.pool(smallLayout, 1))))
	plan, each := &kernels.Plan{Phase: phase}, rows
	if phase == kernels.Decode {
		each = 1
	}
	for len(plan.Tokens) < rows {
		plan.AddRun(kernels.Run{Len: each}, []int32{0, 0, 0})
		plan.AddSequence(make([]int32, each), kernels.NeutralGate)
	}
	return plan
}

// countsAllocations skips a test under the race detector, which makes purego's sync.Pool drop entries.
func countsAllocations(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector causes allocations")
	}
}

// pageAligned returns host memory that can be attached.
func pageAligned(size int) []byte {
	page := os.Getpagesize()
	raw := make([]byte, size+2*page)
	return raw[-uintptr(unsafe.Pointer(&raw[0]))%uintptr(page):][:size]
}
