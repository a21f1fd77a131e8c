package blob

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A limit on file size stands in for a full disk: both fail a write part of the way through.
func TestFailedWriteKeepsTheOldBlobAndLeavesNoPart(t *testing.T) {
	dir := t.TempDir()
	path, store := filepath.Join(dir, "a"), folder(dir)
	require.NoError(t, store.Put(t.Context(), "a", []byte("old")))

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	large := make([]byte, 2<<20)
	errPut, errCreate := store.Put(t.Context(), "a", large), Create(t.Context(), path, large)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	assert.ErrorIs(t, errPut, syscall.EFBIG)
	assert.ErrorIs(t, errCreate, syscall.EFBIG)
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "old", string(got))
	var files []string
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		files = append(files, name)
		return err
	}))
	assert.Equal(t, []string{".", partials, "a"}, files)
}
