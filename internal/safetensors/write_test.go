package safetensors

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/divkv/divkv/kernels"
)

func TestAppendWritesTheDocumentedBytes(t *testing.T) {
	got := Append([]byte("before"), []Tensor{{Name: "b", Type: kernels.BF16, Shape: []uint64{1, 2}, Data: []byte("bbbb")}},
		map[string]string{"k": "v"})
	want := file(`{"__metadata__":{"k":"v"},"b":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}}      `, "bbbb")
	assert.Equal(t, "before"+string(want), string(got))
}

func TestWhatIsAppendedIsParsedBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tensors []Tensor
		for i := range rapid.IntRange(1, 5).Draw(t, "tensors") {
			dtype := rapid.SampledFrom([]kernels.DType{kernels.F32, kernels.F16, kernels.BF16}).Draw(t, "type")
			rows, cols := rapid.IntRange(1, 4).Draw(t, "rows"), rapid.IntRange(1, 4).Draw(t, "cols")
			tensors = append(tensors, Tensor{
				Name: fmt.Sprint(rapid.String().Draw(t, "name"), ".", i), Type: dtype, TypeName: strings.ToUpper(dtype.String()),
				Shape: []uint64{uint64(rows), uint64(cols)},
				Data:  rapid.SliceOfN(rapid.Byte(), dtype.Size(rows*cols), dtype.Size(rows*cols)).Draw(t, "data"),
			})
		}
		metadata := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "metadata")
		written := Append(nil, tensors, metadata)
		require.Equal(t, written, Append(nil, tensors, metadata))
		require.Zero(t, binary.LittleEndian.Uint64(written)%8, "the data is aligned")

		parsed, err := Parse(written)
		require.NoError(t, err)
		require.Equal(t, tensors, parsed)
		read, err := Metadata(written)
		require.NoError(t, err)
		require.Equal(t, metadata, read)
	})
}

func TestMetadataThatIsNotTextIsRefused(t *testing.T) {
	_, err := Metadata(file(`{"__metadata__": {"format": 1}}`, ""))
	require.ErrorContains(t, err, "metadata is damaged")
}
