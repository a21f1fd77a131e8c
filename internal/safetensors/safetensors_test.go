package safetensors

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

func file(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

var good = file(`{"__metadata__": {"format": "pt"}, "a": {"dtype": "U8", "shape": [3], "data_offsets": [4, 7]},
	"b": {"dtype": "F16", "shape": [1, 2], "data_offsets": [0, 4]}}  `, "bbbbaaa")

func TestTensorsComeInTheOrderOfTheirData(t *testing.T) {
	tensors, err := Parse(good)
	require.NoError(t, err)
	assert.Equal(t, []Tensor{
		{"b", kernels.F16, "F16", []uint64{1, 2}, []byte("bbbb")},
		{"a", 0, "U8", []uint64{3}, []byte("aaa")},
	}, tensors)
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for n := range good {
		_, err := Parse(good[:n])
		require.Error(t, err, n)
	}
}

func TestInconsistentFilesAreRefused(t *testing.T) {
	const four = `{"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}`
	for want, data := range map[string][]byte{
		"does not start with":      []byte("<!DOCTYPE html>"),
		"the limit is 16 MiB":      []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
		"header is damaged":        file(`{"a": `, ""),
		`"a" is damaged`:           file(`{"a": {"dtype": "F32", "shape": [-1], "data_offsets": [0, 4]}}`, "1234"),
		`"b" is damaged`:           file(`{"b": {"dtype": "F32", "shape": [1], "data_offsets": [4, 0]}}`, "1234"),
		`"b" does not start where`: file(`{"a": `+four+`, "b": `+four+`}`, "1234"),
		"1 bytes after":            file(`{"a": `+four+`}`, "12345"),
		"disagrees with its shape": file(`{"a": {"dtype": "F32", "shape": [4611686018427387905], "data_offsets": [0, 4]}}`, "1234"),
	} {
		_, err := Parse(data)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(good)
	f.Fuzz(func(t *testing.T, data []byte) {
		tensors, err := Parse(data)
		if err != nil {
			return
		}
		size := 8 + int(binary.LittleEndian.Uint64(data))
		for _, tensor := range tensors {
			size += len(tensor.Data)
		}
		require.Equal(t, len(data), size)
	})
}
