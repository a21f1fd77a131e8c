//go:build unix

package quant

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// guarded copies b to memory that ends at an inaccessible page, or with front begins after one.
func guarded(t *testing.T, b []byte, front bool) []byte {
	page := os.Getpagesize()
	size := ceilDiv(len(b), page) * page
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	open := all[page : page+size]
	require.NoError(t, unix.Mprotect(open, unix.PROT_READ|unix.PROT_WRITE))
	if !front {
		open = open[size-len(b):]
	}
	return append(open[:0:len(b)], b...)
}

func TestNothingOutsideABufferIsTouched(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		debug.SetPanicOnFault(true)
		rng, cols := rand.New(rand.NewPCG(1, 2)), dtype.BlockValues()
		for rows := 1; rows <= tileRows+1; rows++ {
			for _, front := range []bool{false, true} {
				m, outputs := newMultiplier(t, level, 1), 32+rows%2*3
				tensor := randomTensor(rng, dtype, outputs, cols)
				tensor.Data = guarded(t, tensor.Data, front)
				w := load(t, m, tensor, normals(rng, outputs))
				x, want := randomMatrix(rng, rows, cols, 1), randomMatrix(rng, rows, outputs, 1)
				got := want
				got.Buffer.Host = guarded(t, want.Buffer.Host, front)
				m.Mul(kernels.Decode, want, x, []*Weight{w}, true)

				x.Buffer.Host, w.data = guarded(t, x.Buffer.Host, front), guarded(t, w.data, front)
				w.bias = kernels.As[float32](guarded(t, kernels.Bytes(w.bias), front))
				blocks := rows * cols / blockCols
				room := unsafe.Slice((*block)(unsafe.Pointer(&guarded(t, make([]byte, blocks*cacheLine), front)[0])), blocks)
				m.product.shared, m.product.workers[0].own = room, room
				m.Mul(kernels.Decode, got, x, []*Weight{w}, true)
				require.Equal(t, want.Buffer.Host, got.Buffer.Host)
			}
		}
	})
}
