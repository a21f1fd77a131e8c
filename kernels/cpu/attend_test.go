package cpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

// reading is a gated run of 600 tokens, a reader of 20 that sees it, and then one decoded token.
type reading struct {
	heads, kvHeads, dim int
	kv                  kernels.DType
	outlier             float32 // added to one element of each key, and to another of each query
}

// on returns the outputs of the reader and of the decoded token, and the attention mass.
func (r reading) on(t *testing.T, b kernels.Backend) []float32 {
	const stored, read, pages = 600, 20, 11
	layout := kernels.Layout{Layers: 1, KVHeads: r.kvHeads, HeadDim: r.dim, Type: r.kv}
	memory, err := b.Alloc(pages * layout.PageBytes())
	require.NoError(t, err)
	require.NoError(t, b.Prepare(kernels.Limits{
		Rows: stored, Sequences: 1, DecodeRows: 1, Runs: 2, Pages: pages, Positions: 1024, Heads: r.heads, Vocabulary: 1,
		Pools: []kernels.Pool{{Buffer: memory, Layout: layout}},
	}))
	qkv, out := noiseMatrix(t, b, stored+read+1, (r.heads+2*r.kvHeads)*r.dim), noiseMatrix(t, b, read+2, r.heads*r.dim)
	for row := range qkv.Rows {
		for head := range r.heads + r.kvHeads {
			qkv.Row(row)[head*r.dim+min(head/r.heads, 1)] += r.outlier
		}
	}
	a := kernels.Attention{Scale: 0.1, Bias: noiseMatrix(t, b, 1, r.heads).Buffer, Mass: out.Slice(read+1, 1).Buffer}

	plan := planOf(kernels.Prefill, stored, stored)
	data := plan.Pages
	require.NoError(t, b.Run(plan, func() { b.Attend(kernels.Matrix{}, qkv.Slice(0, stored), a) }))
	for phase, rows := range [][2]int{kernels.Prefill: {0, read}, kernels.Decode: {read, 1}} {
		first, n := rows[0], rows[1]
		plan = &kernels.Plan{Phase: kernels.Phase(phase)}
		plan.AddRun(kernels.Run{Len: stored, Gated: true}, data)
		plan.AddRun(kernels.Run{Len: first + n, Offset: stored}, []int32{pages - 1})
		plan.AddSequence(make([]int32, n), kernels.Gate{Temperature: 0.9, Scale: 0.8})
		require.NoError(t, b.Run(plan, func() { b.Attend(out.Slice(first, n), qkv.Slice(stored+first, n), a) }))
	}
	require.NoError(t, b.Sync())
	return kernels.As[float32](out.Buffer.Host)
}

func TestAttentionMatchesTheReferenceAndHasTheSameBitsOnAnyThreads(t *testing.T) {
	for _, c := range []struct {
		reading
		tolerance float64
	}{
		{reading{3, 1, 16, kernels.F32, 0}, 1e-5},
		{reading{7, 1, 80, kernels.F16, 0}, 5e-4},
		{reading{2, 2, 96, kernels.Q8_0, 0}, 5e-4},
		{reading{2, 1, 256, kernels.F16, 0}, 1e-3},
		{reading{2, 1, 64, kernels.F16, 30}, 3e-3},
		{reading{4, 2, 10, kernels.F16, 0}, 1e-5},
	} {
		t.Run(fmt.Sprintf("%+v", c.reading), func(t *testing.T) {
			want := c.on(t, ref.New())
			eachLevel(t, func(t *testing.T, level string) {
				got := c.on(t, open(t, level, 1))
				var worst float64
				for i := range want {
					worst = max(worst, math.Abs(float64(got[i]-want[i])))
				}
				require.Less(t, worst, c.tolerance)
				require.Equal(t, got, c.on(t, open(t, level, 64)))
			})
		})
	}
}
