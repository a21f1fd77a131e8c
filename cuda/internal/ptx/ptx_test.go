package ptx_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda/internal/ptx"
	"github.com/divkv/divkv/cuda/internal/source"
)

func TestThePTXIsOfThisSource(t *testing.T) {
	entries, err := ptx.Files.ReadDir(".")
	require.NoError(t, err)
	require.Len(t, entries, len(source.Modules()))
	for name := range source.Modules() {
		text, err := ptx.Files.ReadFile(name + ".ptx")
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(string(text), source.Stamp()), "%s.ptx is stale; run go generate ./cuda", name)
	}
}
