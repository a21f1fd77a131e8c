package outfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/outfile"
)

func TestOnlyAFileOfAnotherKindIsRefused(t *testing.T) {
	kind, dir := outfile.StartingWith("a log", "log:"), t.TempDir()
	path := filepath.Join(dir, "out")
	assert.NoError(t, kind.Check(path, false))
	assert.NoError(t, kind.Check(os.DevNull, false))
	assert.ErrorContains(t, kind.Check(dir, true), "is a folder")
	for text, foreign := range map[string]bool{"": false, "log: one": false, "my thesis": true} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		assert.Equal(t, foreign, errors.As(kind.Check(path, false), new(*outfile.ForeignError)), text)
		assert.NoError(t, kind.Check(path, true))
	}
}

func TestAWriteThatFailsLeavesWhatWasThere(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	write := func(text string, failure error) error {
		return outfile.Replace(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
	}
	require.NoError(t, write("first", nil))
	require.ErrorIs(t, write("second", io.ErrShortWrite), io.ErrShortWrite)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "first", string(text))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 1)
}
