package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
)

func TestALongRopeModelHasItsLongWindowOnlyInAnEngineSizedForIt(t *testing.T) {
	hashes := map[string]int{}
	for name, c := range map[string]struct {
		options engine.Options
		window  int
	}{
		"by default":     {engine.Options{}, 2048},
		"a small pool":   {engine.Options{L1: 2048}, 2048},
		"a large pool":   {engine.Options{L1: 4096}, 8192},
		"a large budget": {engine.Options{SizeFor: engine.Settings{L2: 3000}}, 8192},
	} {
		c.options.Model, c.options.Device, c.options.Threads = "../testdata/models/phi3", "cpu", 1
		e, err := engine.Open(t.Context(), c.options)
		require.NoError(t, err, name)
		assert.Equal(t, c.window, e.Info().Config.Window, name)
		_, err = e.Generate(t.Context(), strings.Repeat("#", 9000), brief)
		require.Error(t, err)
		assert.Equal(t, c.window == 2048, strings.Contains(err.Error(), "raise --l1 past the window, which stretches it to 8192"), name)
		hash, err := e.ModelHash()
		require.NoError(t, err)
		hashes[hash]++
		require.NoError(t, e.Close())
	}
	assert.Len(t, hashes, 2, "KV is shared only under the same factors")
}
