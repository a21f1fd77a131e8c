package kvcache

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache/place"
)

// A host L3 is pinned 32 MiB at a time, and the driver refuses a copy that crosses two pinned ranges.
func TestAPageMayStraddleTwoPinnedPartsOfL3(t *testing.T) {
	cudatest.Driver(t)
	for _, resting := range []kernels.DType{kernels.F32, kernels.F16, kernels.Q8_0} {
		t.Run(resting.String(), func(t *testing.T) {
			b, err := cuda.Open(0)
			require.NoError(t, err)
			defer b.Close()
			c, err := New(b, Config{
				Layout: kernels.Layout{Layers: 3, KVHeads: 1, HeadDim: 32, Type: kernels.F32}, Resting: resting,
				L2: PoolConfig{Pages: 3}, L3: PoolConfig{Pages: 4096, Place: place.Host()},
			})
			require.NoError(t, err)
			defer c.Close()
			const slab = 32 << 20
			require.NotZero(t, slab%c.L3.PageBytes())
			_, err = c.L3.reserve((slab/c.L3.PageBytes() - 1) * page)
			require.NoError(t, err)

			contents := func(s *Segment) (all []byte) {
				for _, page := range s.pages {
					data := make([]byte, c.L2.PageBytes())
					require.NoError(t, b.Read(data, c.L2.memory.Page(page)))
					all = append(all, data...)
				}
				return all
			}
			s := reserve(t, c, Data, 3*page)
			for i, page := range s.pages {
				data := make([]float32, c.L2.PageBytes()/4)
				for j := range data {
					data[j] = float32(1 + (i+j)%97)
				}
				b.Write(c.L2.memory.Page(page), kernels.Bytes(data))
			}
			before := contents(s)
			require.NoError(t, c.Keep(Key{1}, s, false))
			kept := contents(s)
			require.InDeltaSlice(t, kernels.As[float32](before), kernels.As[float32](kept), 0.5)
			c.Demote(Key{1})
			c.Clear(s)
			s.Release()

			found, err := c.PageIn([]Key{{1}})
			require.NoError(t, err)
			c.Await()
			require.True(t, found[0].PagedIn)
			require.True(t, bytes.Equal(kept, contents(found[0].Segment)))
		})
	}
}
