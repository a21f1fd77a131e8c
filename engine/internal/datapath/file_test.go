package datapath

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/safetensors"
	"github.com/divkv/divkv/kernels"
)

// fixture was written by Hugging Face's safetensors library.
const fixture = "testdata/format-1.safetensors"

func example() *Adapter {
	return &Adapter{Model: "example", Fingerprint: "0123", Rank: 2, Layers: []Layer{
		{Down: []float32{1, 2, 3, 4, 5, 6}, Up: []float32{7, 8, 9, 10, 11, 12}, Shift: []float32{13, 14, 15}, Gate: []float32{-0.5}},
		{Down: []float32{101, 102, 103, 104, 105, 106}, Up: []float32{107, 108, 109, 110, 111, 112}, Shift: []float32{113, 114, 115}, Gate: []float32{99.5}},
	}}
}

func TestFormat1IsReadAndWritten(t *testing.T) {
	a, err := Open(fixture)
	require.NoError(t, err)
	assert.Equal(t, example(), a)
	again, err := parse(a.Bytes())
	require.NoError(t, err)
	assert.Equal(t, example(), again)
}

func TestEveryNumberIsInTheDigest(t *testing.T) {
	a := example()
	seen := map[string]bool{a.Digest(): true}
	for _, s := range a.slots(3, 1) {
		for i := range *s.values {
			(*s.values)[i]++
			require.False(t, seen[a.Digest()], s.name)
			seen[a.Digest()] = true
		}
	}
}

func TestADamagedFileIsRefusedWithItsCause(t *testing.T) {
	good := example().Bytes()
	tensors, err := safetensors.Parse(good)
	require.NoError(t, err)
	metadata, err := safetensors.Metadata(good)
	require.NoError(t, err)
	with := func(change func(*safetensors.Tensor)) []byte {
		changed := slices.Clone(tensors)
		change(&changed[5])
		return safetensors.Append(nil, changed, metadata)
	}
	later, notANumber, infinite := maps.Clone(metadata), example(), example()
	later["format"] = "divkv-data-path-2"
	notANumber.Layers[1].Gate[0], infinite.Layers[0].Up[3] = float32(math.NaN()), float32(math.Inf(-1))

	for _, c := range []struct {
		cause string
		file  []byte
	}{
		{`its format is "divkv-data-path-2"`, safetensors.Append(nil, tensors, later)},
		{`its format is ""`, safetensors.Append(nil, tensors, nil)},
		{"four tensors for each layer", safetensors.Append(nil, tensors[:7], metadata)},
		{"four tensors for each layer", safetensors.Append(nil, tensors[4:], metadata)},
		{`needs tensor "layers.1.up"`, with(func(t *safetensors.Tensor) { t.Name = "other" })},
		{`needs tensor "layers.1.up"`, with(func(t *safetensors.Tensor) { t.Shape = []uint64{2, 3} })},
		{`needs tensor "layers.1.up"`, with(func(t *safetensors.Tensor) { t.Type, t.Data = kernels.F16, t.Data[:12] })},
		{`"layers.1.gate" holds a number that is not finite`, notANumber.Bytes()},
		{`"layers.0.up" holds a number that is not finite`, infinite.Bytes()},
	} {
		path := filepath.Join(t.TempDir(), "adapter")
		require.NoError(t, os.WriteFile(path, c.file, 0o600))
		_, err := Open(path)
		require.ErrorContains(t, err, c.cause)
		require.ErrorContains(t, err, path)
	}
	for n := range good {
		_, err := parse(good[:n])
		require.Error(t, err, "cut to %d bytes", n)
	}
	_, err = Open(filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAModelWithNoShippedAdapterGetsNone(t *testing.T) {
	a, err := Shipped("0123")
	require.NoError(t, err)
	assert.Nil(t, a)
}

func TestShippedAdaptersAreSmallAndNamedForTheirModels(t *testing.T) {
	files, err := fs.Glob(shipped, "shipped/*.safetensors")
	require.NoError(t, err)
	var models []string
	for _, file := range files {
		fingerprint := strings.TrimSuffix(filepath.Base(file), ".safetensors")
		a, err := Shipped(fingerprint)
		require.NoError(t, err)
		assert.Equal(t, fingerprint, a.Fingerprint)
		assert.Less(t, len(a.Bytes()), 5_000_000)
		models = append(models, a.Model)
	}
	assert.ElementsMatch(t, []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"}, models)
}
