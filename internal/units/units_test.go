package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokensAreReadAndWritten(t *testing.T) {
	for text, want := range map[string]Tokens{"0": 0, "512": 512, "8K": 8192, "8k": 8192, "1.5K": 1536, "1M": 1 << 20} {
		var got, again Tokens
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, got)
		require.NoError(t, again.Set(got.String()))
		assert.Equal(t, want, again)
	}
	for _, text := range []string{"", "-1", "1.5", "8KB", "K", "1e3", "NaN", "99999999999999999999999"} {
		assert.ErrorContains(t, new(Tokens).Set(text), "not a count of tokens", text)
	}
}

func TestBytesAreReadAndWritten(t *testing.T) {
	for text, want := range map[string]Bytes{"100": 100, "2GiB": 2 << 30, "2 gib": 2 << 30, "1.5MB": 1_500_000} {
		var got Bytes
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "-1GiB", "2G", "65TiB"} {
		assert.ErrorContains(t, new(Bytes).Set(text), "not a size", text)
	}
	assert.Equal(t, "2.5MiB 0B 2GiB", Bytes(5<<19).String()+" "+Bytes(0).String()+" "+Bytes(2<<30).String())
}

func FuzzSet(f *testing.F) {
	f.Add("1.5K")
	f.Add("2 GiB")
	f.Fuzz(func(t *testing.T, text string) {
		var tokens, again Tokens
		if tokens.Set(text) == nil {
			require.NoError(t, again.Set(tokens.String()))
			require.Equal(t, tokens, again)
		}
		if size := Bytes(0); size.Set(text) == nil {
			require.InDelta(t, 32<<40, int64(size), 32<<40)
			require.NoError(t, size.Set(size.String()))
		}
	})
}
