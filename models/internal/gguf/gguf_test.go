package gguf

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

type u64 = uint64

// pack lays out values as the format does, with an int as 32 bits.
func pack(values ...any) (data []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			data = append(le.AppendUint64(data, u64(len(v))), v...)
		case int:
			data = le.AppendUint32(data, uint32(v))
		default:
			data, _ = binary.Append(data, le, v)
		}
	}
	return data
}

func file(version int, tensors, settings u64, header []byte, size int) []byte {
	data := pack([]byte("GGUF"), version, tensors, settings, header)
	return slices.Concat(data, make([]byte, -len(data)&31), bytes.Repeat([]byte{7}, size))
}

func sample(version int) []byte {
	return file(version, 3, 6, pack(
		"small", codeInt8, int8(-2), "real", codeFloat32, float32(0.5), "flag", codeBool, true,
		"words", codeArray, codeString, u64(2), "", "é", "kinds", codeArray, codeInt32, u64(2), 1, -3,
		"nested", codeArray, codeArray, u64(1), codeUint8, u64(2), []byte{1, 2},
		"second", 2, u64(32), u64(2), 8, u64(64),
		"first", 1, u64(3), 0, u64(0),
		"foreign", 1, u64(32), 23, u64(32),
	), 64+68)
}

func TestVersionsTwoAndThreeAreRead(t *testing.T) {
	for _, version := range []int{2, 3} {
		f, err := Parse(sample(version))
		require.NoError(t, err)
		assert.Equal(t, map[string]any{
			"small": int64(-2), "real": 0.5, "flag": true, "words": []string{"", "é"}, "kinds": []int32{1, -3}, "nested": otherArray{},
		}, f.Metadata)
		assert.Equal(t, []Tensor{
			{"first", kernels.F32, "F32", []u64{3}, bytes.Repeat([]byte{7}, 12), 0},
			{"foreign", 0, "IQ4_XS", []u64{32}, nil, 32},
			{"second", kernels.Q8_0, "Q8_0", []u64{2, 32}, bytes.Repeat([]byte{7}, 68), 64},
		}, f.Tensors)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := sample(3)
	for n := 4; n < len(data); n++ {
		_, err := Parse(data[:n])
		require.ErrorContains(t, err, "truncated", n)
	}
}

func TestInconsistentFilesAreRefused(t *testing.T) {
	vector := pack(1, u64(16), 0)
	for want, data := range map[string][]byte{
		"version 1":              sample(1),
		"big-endian":             sample(3 << 24),
		"tensors, and the limit": file(3, 1<<60, 0, nil, 0),
		"elements in an array":   file(3, 0, 1, pack("a", codeArray, codeString, u64(1<<60)), 0),
		"truncated inside":       file(3, 0, 1, pack("a", codeString, u64(1<<63)), 0),
		"nest more than 4":       file(3, 0, 1, pack("a", codeArray, bytes.Repeat(pack(codeArray, u64(1)), 100)), 0),
		"unknown type 13":        file(3, 0, 1, pack("a", 13), 0),
		`setting "a" twice`:      file(3, 0, 2, pack("a", codeInt32, 1, "a", codeInt32, 2), 0),
		"general.alignment":      file(3, 0, 1, pack("general.alignment", codeUint32, 0), 0),
		"9 dimensions":           file(3, 1, 0, pack("t", 9), 64),
		"no dimensions":          file(3, 1, 0, pack("t", 0, 0, u64(0)), 64),
		"shape [33] in Q8_0":     file(3, 1, 0, pack("t", 1, u64(33), 8, u64(0)), 64),
		"4294967296] in F32":     file(3, 1, 0, pack("t", 2, u64(1<<32), u64(1<<32), 0, u64(0)), 64),
		"past its end":           file(3, 1, 0, pack("t", vector, u64(1<<64-32)), 64),
		"overlaps":               file(3, 2, 0, pack("t", vector, u64(0), "u", vector, u64(32)), 128),
		`tensor "t" twice`:       file(3, 2, 0, pack("t", vector, u64(0), "t", vector, u64(64)), 128),
	} {
		_, err := Parse(data)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(3))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := Parse(data)
		if err != nil {
			return
		}
		size := 0
		for _, tensor := range parsed.Tensors {
			size += len(tensor.Data)
		}
		require.Less(t, size, len(data))
	})
}
