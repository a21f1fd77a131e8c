//go:build unix

package mapped

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var other = bytes.Repeat([]byte("x"), len(content))

// nextTick returns once the file system's coarse clock has moved.
func nextTick(t *testing.T) {
	path := filepath.Join(t.TempDir(), "clock")
	now := func() time.Time {
		require.NoError(t, os.WriteFile(path, []byte("x"), 0o600))
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info.ModTime()
	}
	for start := now(); now().Equal(start); {
		time.Sleep(time.Millisecond)
	}
}

func check(f *File) error {
	_, err := f.Check()
	return err
}

func TestAFileThatIsRestoredDuringAReadFailsThatReadAlone(t *testing.T) {
	f := open(t)
	require.NoError(t, f.Remember())
	nextTick(t)
	require.ErrorContains(t, f.Guard(func() error {
		require.NoError(t, os.WriteFile(f.Path, other, 0o600))
		return os.WriteFile(f.Path, content, 0o600)
	}), "was written to")
	require.NoError(t, f.Guard(func() error { return nil }))
	digest, err := f.SHA256()
	require.NoError(t, err)
	assert.Equal(t, sha256.Sum256(content), [32]byte(digest))
}

func TestADigestNeverNamesOtherBytes(t *testing.T) {
	copyOver := func(path string) error { return os.WriteFile(path, other, 0o600) }
	for name, c := range map[string]struct {
		change  func(path string) error
		written bool
	}{
		"cp": {copyOver, true},
		"cp -p of a file with the same time": {func(path string) error {
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.NoError(t, copyOver(path))
			return os.Chtimes(path, time.Time{}, info.ModTime())
		}, true},
		"mv": {func(path string) error {
			require.NoError(t, copyOver(path+".new"))
			return os.Rename(path+".new", path)
		}, false},
		"rm": {os.Remove, false},
	} {
		t.Run(name, func(t *testing.T) {
			hashed, unhashed, want := open(t), open(t), sha256.Sum256(content)
			_, err := hashed.SHA256()
			require.NoError(t, err)
			nextTick(t)
			require.NoError(t, c.change(hashed.Path))
			require.NoError(t, c.change(unhashed.Path))

			digest, err := unhashed.SHA256()
			if c.written {
				require.ErrorContains(t, err, "was written to")
				require.ErrorContains(t, check(hashed), "was written to")
				require.Error(t, check(hashed))
				nextTick(t)
				require.NoError(t, os.WriteFile(hashed.Path, content, 0o600))
				require.NoError(t, check(hashed), "it is restored")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, want[:], digest)
			require.NoError(t, check(hashed))
			require.NoError(t, check(unhashed))
		})
	}
}

func TestABlobThatWasWrittenToIsNotTakenAtItsName(t *testing.T) {
	dir := t.TempDir()
	blob, link := filepath.Join(dir, "blobs", fmt.Sprintf("%x", sha256.Sum256(content))), filepath.Join(dir, "weights")
	require.NoError(t, os.Mkdir(filepath.Dir(blob), 0o700))
	require.NoError(t, os.WriteFile(blob, content, 0o600))
	require.NoError(t, os.Symlink(blob, link))
	nextTick(t)
	require.NoError(t, os.WriteFile(link, other, 0o600))

	f, err := Open(link)
	require.NoError(t, err)
	defer f.Close()
	digest, err := f.SHA256()
	require.NoError(t, err)
	want := sha256.Sum256(other)
	assert.Equal(t, want[:], digest)
}
