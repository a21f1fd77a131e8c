package cuda_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/cuda/internal/standin"
	"github.com/divkv/divkv/kernels"
)

func (r *rig) place(placement string, layout kernels.Layout, pages int) kernels.Pool {
	gpu, size := r.Backend.(kernels.GPU), pages*layout.PageBytes()
	var buffer kernels.Buffer
	var err error
	switch placement {
	case "gpu":
		buffer, err = gpu.Alloc(size)
	case "other gpu":
		buffer, err = gpu.AllocOn(1, size)
	default:
		buffer, err = gpu.Attach(pageAligned(size), placement == "pinned")
	}
	require.NoError(r.t, err)
	if placement == "partly pinned" { // page 0 lies in one pin, and the next across two
		cut := (layout.PageBytes()/os.Getpagesize() + 1) * os.Getpagesize()
		require.NoError(r.t, gpu.Pin(buffer.Slice(cut, size-cut)))
		require.NoError(r.t, gpu.Pin(buffer.Slice(0, cut)))
	}
	return kernels.Pool{Buffer: buffer, Layout: layout}
}

// placements starts a driver, and returns where it can put a pool.
func placements(t *testing.T) []string {
	all := []string{"gpu", "pinned", "unpinned", "partly pinned"}
	if os.Getenv("DIVKV_TEST_GPU") != "1" {
		standin.Use(t).Set("devices", 2)
	}
	if devices, _ := cuda.Count(); devices > 1 {
		all = append(all, "other gpu")
	}
	return all
}

func TestResultsAreTheSameWhereverAPoolLies(t *testing.T) {
	all := placements(t)[:4]
	converse := func(data, reader string) []float32 {
		r := open(t)
		return r.converse(2, nil, r.place(data, smallLayout, 3), r.place(reader, smallLayout, 3))
	}
	want := converse("gpu", "gpu")
	for i, placement := range all {
		require.Equal(t, want, converse(placement, all[(i+1)%len(all)]), placement)
	}
}

func TestAPoolOnAnotherGPUIsAttendedOnlyWithPeerAccess(t *testing.T) {
	driver := standin.Use(t)
	driver.Set("devices", 2)
	r := open(t)
	want := r.converse(2, nil, r.place("gpu", smallLayout, 3))
	require.ErrorContains(t, r.Prepare(limits(2, 1, r.place("other gpu", smallLayout, 3))), "no peer access")

	driver.Set("peer", 1)
	r = open(t)
	require.Equal(t, want, r.converse(2, nil, r.place("other gpu", smallLayout, 3)))
	_, err := r.Backend.(kernels.GPU).AllocOn(2, 64)
	require.ErrorContains(t, err, "there is no GPU 2")
}

// carry fills a pool, copies its pages to another, and returns that one's bytes. It awaits nothing:
// calls take effect in order.
func (r *rig) carry(from, to string, layout kernels.Layout, resting kernels.DType, data []byte, moves []kernels.Move) []byte {
	src := r.place(from, layout, len(data)/layout.PageBytes())
	layout.Type = resting
	dst := r.place(to, layout, src.Pages())
	r.Write(src.Buffer, data)
	r.CopyPages(dst, src, moves)
	r.Zero(src.Buffer)
	defer r.Free(src.Buffer)
	defer r.Free(dst.Buffer)
	return r.bytes(dst.Buffer)
}

func (r *rig) halves(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(r.random.Uint32()) & 0xbf // finite as f16
	}
	return data
}

func TestPagesCopyBetweenAnyTwoPlacements(t *testing.T) {
	all := placements(t)
	r := open(t)
	size, moves := smallLayout.PageBytes(), []kernels.Move{{From: 0, To: 1}, {From: 1, To: 2}, {From: 3, To: 0}}
	data := r.halves(4 * size)
	for _, resting := range []kernels.DType{kernels.F16, kernels.Q8_0} {
		want := r.carry("gpu", "gpu", smallLayout, resting, data, moves)
		if resting == kernels.F16 {
			require.Equal(t, data[:2*size], want[size:3*size])
		}
		for _, from := range all {
			for _, to := range all {
				require.Equal(t, want, r.carry(from, to, smallLayout, resting, data, moves), "%s to %s as %s", from, to, resting)
			}
		}
	}
}

func TestCopiesOutgrowABatchAndTheBounceBuffers(t *testing.T) {
	cudatest.Driver(t)
	r := open(t)
	for _, c := range []struct{ layers, pages int }{{1, 150}, {200, 7}, {600, 3}} {
		layout := smallLayout
		layout.Layers = c.layers
		data := r.halves(c.pages * layout.PageBytes())
		var moves []kernels.Move
		for _, page := range r.random.Perm(c.pages) {
			moves = append(moves, kernels.Move{From: int32(page), To: int32(page)})
		}
		for _, ends := range [][2]string{{"unpinned", "gpu"}, {"gpu", "unpinned"}, {"gpu", "gpu"}} {
			require.True(t, string(data) == string(r.carry(ends[0], ends[1], layout, layout.Type, data, moves)), "%v, %+v", ends, c)
		}
	}
}

func TestACopyComesAfterTheOneBefore(t *testing.T) {
	all := placements(t)
	r, moves := open(t), []kernels.Move{{}}
	for _, middle := range all {
		for _, last := range all {
			a, b, c := r.place("gpu", smallLayout, 2), r.place(middle, smallLayout, 2), r.place(last, smallLayout, 2)
			data := r.halves(smallLayout.PageBytes())
			r.Write(a.Buffer, data)
			r.CopyPages(b, a, moves)
			r.CopyPages(c, b, moves)
			require.Equal(t, data, r.bytes(c.Page(0)), "through %s to %s", middle, last)
		}
	}
}

func TestMovesWithinAPoolHappenInOrder(t *testing.T) {
	all := placements(t)
	r, size := open(t), smallLayout.PageBytes()
	for _, placement := range all {
		pool, data := r.place(placement, smallLayout, 4), r.halves(4*size)
		r.Write(pool.Buffer, data)
		moves := []kernels.Move{{From: 0, To: 1}, {From: 1, To: 2}, {From: 2, To: 2}, {From: 3, To: 0}}
		r.CopyPages(pool, pool, moves)
		for _, m := range moves {
			copy(data[int(m.To)*size:], data[int(m.From)*size:][:size])
		}
		require.Equal(t, data, r.bytes(pool.Buffer), placement)
	}
}

func TestADecodeStepIsOneCopyAndOneReplay(t *testing.T) {
	driver := standin.Use(t)
	r, bodies := open(t), 0
	plan, x := r.plain(kernels.Decode, 2, 1), r.matrix(2, 8, 1)
	body := func() { bodies++; r.GELU(x); r.GELU(x) }
	counts := func() [3]int { return [3]int{driver.Get("launches"), driver.Get("copies"), driver.Get("replays")} }
	r.run(plan, body)
	before := counts()
	r.run(plan, body)
	require.Equal(t, [3]int{before[0], before[1] + 1, before[2] + 1}, counts())
	require.Equal(t, 1, bodies)
}

func TestAStagedDecodeStepAllocatesNothing(t *testing.T) {
	countsAllocations(t)
	cudatest.Driver(t)
	r := open(t)
	require.NoError(t, r.Prepare(limits(1, 1, r.place("partly pinned", smallLayout, 3))))
	plan, qkv, dst := &kernels.Plan{Phase: kernels.Decode}, r.matrix(1, 96, 1), r.matrix(1, 32, 1)
	plan.AddRun(kernels.Run{Len: 70}, []int32{0, 1})
	plan.AddSequence([]int32{0}, kernels.NeutralGate)
	body := func() { r.Attend(dst, qkv, kernels.Attention{Scale: 1}) }
	r.run(plan, body)
	require.Zero(t, testing.AllocsPerRun(5, func() {
		if err := r.Run(plan, body); err != nil {
			t.Fatal(err)
		}
	}))
	require.NoError(t, r.Sync())
}
