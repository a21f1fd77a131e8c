package cuda_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/kernels"
)

func TestAFileCutShortUnderItsMappingIsAnError(t *testing.T) {
	cudatest.Driver(t)
	size := 3 * smallLayout.PageBytes()
	file, err := os.Create(filepath.Join(t.TempDir(), "pool"))
	require.NoError(t, err)
	defer file.Close()
	host, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, syscall.Munmap(host)) })

	r := open(t)
	buffer, err := r.Attach(host, false)
	require.NoError(t, err)
	cut, whole := kernels.Pool{Buffer: buffer, Layout: smallLayout}, r.pool(smallLayout, 3)
	plan, moves := r.plain(kernels.Decode, 1, 1), []kernels.Move{{From: 1, To: 2}}
	require.NoError(t, r.Prepare(limits(1, 1, cut)))
	for name, use := range map[string]func(){
		"page in":      func() { r.CopyPages(whole, cut, moves) },
		"page out":     func() { r.CopyPages(cut, whole, moves) },
		"host to host": func() { r.CopyPages(cut, cut, moves) },
		"staging":      func() { require.NoError(t, r.Run(plan, func() {})) },
		"write to":     func() { r.Write(buffer, []byte{1}) },
		"write from":   func() { r.Write(whole.Buffer, host) },
		"zero":         func() { r.Zero(buffer) },
	} {
		use()
		require.ErrorContains(t, r.Sync(), "cut short", name)
		require.NoError(t, r.Sync(), name)
	}
	for _, dtype := range []kernels.DType{kernels.F16, kernels.Q8_0} {
		_, err = r.Load(kernels.Tensor{Type: dtype, Rows: 4, Cols: 32, Data: host[:4*dtype.Size(32)]}, nil)
		require.ErrorContains(t, err, "cut short")
	}

	require.NoError(t, file.Truncate(int64(size)))
	fresh := open(t)
	require.Equal(t, fresh.converse(2, nil, fresh.pool(smallLayout, 3)), r.converse(2, nil, cut))
}
