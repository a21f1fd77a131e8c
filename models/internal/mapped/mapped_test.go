package mapped

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var content = bytes.Repeat([]byte("0123456789"), 20_000)

func open(t *testing.T) *File {
	path := filepath.Join(t.TempDir(), "weights")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	f, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

func TestReleasedPagesStayReadable(t *testing.T) {
	f := open(t)
	f.Release(f.Data[70_001:])
	assert.True(t, bytes.Equal(content, f.Data))
}

func TestACutWhileReadingIsAnErrorWithOrWithoutAFault(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut")
	}
	for _, size := range []int{10, len(content) - 1} {
		f, same := open(t), false
		assert.ErrorContains(t, f.Guard(func() error {
			err := os.Truncate(f.Path, int64(size))
			same = f.Data[len(content)-1] == '9'
			return err
		}), "cut short")
		assert.False(t, same)
		_, err := f.SHA256()
		assert.ErrorContains(t, err, "cut short")
	}
}

func TestGuardHidesNoOtherPanic(t *testing.T) {
	assert.PanicsWithValue(t, "bug", func() { _ = open(t).Guard(func() error { panic("bug") }) })
}
