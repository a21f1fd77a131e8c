//go:build unix

package kernels_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edsrzf/mmap-go"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

func TestConvertRaisesAFaultInItsCaller(t *testing.T) {
	const rows, cols = 64, 1024
	file, err := os.Create(filepath.Join(t.TempDir(), "mapped"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(2*rows*cols))
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	require.NoError(t, err)
	require.NoError(t, file.Truncate(0))
	defer func() {
		require.Implements(t, (*interface{ Addr() uintptr })(nil), recover())
		require.NoError(t, data.Unmap())
	}()
	kernels.Tensor{Type: kernels.BF16, Rows: rows, Cols: cols, Data: data}.Convert(kernels.Q8_0)
}
