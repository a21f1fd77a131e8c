package models

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// part names a file of what llama-gguf-split --split-max-tensors 12 made of gguf/llama-mixed.gguf.
func part(dir string, number int) string {
	return filepath.Join(dir, fmt.Sprintf("llama-Q4_0-%05d-of-00003.gguf", number))
}

func TestASplitGGUFOpensWholeFromAnyPart(t *testing.T) {
	first, last := open(t, part(fixtures+"split", 1)), open(t, part(fixtures+"split", 3))
	assert.Less(t, distance(t, last, kernels.F32, recorded(t, "gguf/llama-mixed.gguf")), tolerance)
	assert.Equal(t, hash(t, first), hash(t, last))

	dir := clone(t, "split")
	edit(t, part(dir, 3), func(data []byte) []byte {
		data[len(data)-1] ^= 1
		return data
	})
	assert.NotEqual(t, hash(t, first), hash(t, open(t, part(dir, 1))))
}

func TestASplitGGUFThatIsNotWholeIsRefused(t *testing.T) {
	dir := clone(t, "split")
	require.NoError(t, os.Rename(part(dir, 3), part(dir, 2)))
	assertRefused(t, part(dir, 2), "is part 3 of 3")
	require.NoError(t, os.Remove(part(dir, 2)))
	assertRefused(t, part(dir, 1), "llama-Q4_0-00002-of-00003.gguf is not beside it")
	renamed := filepath.Join(dir, "model.gguf")
	require.NoError(t, os.Rename(part(dir, 1), renamed))
	assertRefused(t, renamed, "is part 1 of 3")
}
