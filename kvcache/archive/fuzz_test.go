package archive

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEntry(f *testing.F) {
	want, formats := []byte("keys and values"), map[bool]format{false: {}, true: {make([]byte, 32)}}
	for encrypted, format := range formats {
		header, body := format.encode(id{1}, want)
		f.Add(encrypted, slices.Concat(header, body))
	}
	f.Fuzz(func(t *testing.T, encrypted bool, entry []byte) {
		got, err := formats[encrypted].read(bytes.NewReader(entry), int64(len(entry)), id{1}, len(want))
		if err == nil {
			require.Equal(t, want, got)
		} else {
			require.ErrorIs(t, err, ErrDamaged)
		}
	})
}
