package models

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels/ref"
)

// FuzzSettings reads the same bytes as each of a folder's JSON files.
func FuzzSettings(f *testing.F) {
	for _, name := range slices.Concat(folders, []string{"../rerank"}) {
		data, err := os.ReadFile(fixtures + name + "/" + configFile)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Add([]byte(`{"weight_map":{"a":"shard"},"eos_token_id":[1],"bos_token":{"content":"b"},
		"chat_template":[{"name":"default","template":"t"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, _, err := parseConfig(data); err == nil {
			require.Zero(t, c.Heads%c.KVHeads)
			for _, a := range c.attention {
				if a.rotation != nil {
					require.False(t, slices.ContainsFunc(a.rotation.table(2), func(v float32) bool { return v != v }), "RoPE has a NaN")
				}
			}
		} else {
			require.NotContains(t, err.Error(), "\n")
		}
		if c, _, err := parseBERTConfig(data); err == nil {
			require.Equal(t, c.Dim, c.Heads*c.HeadDim)
		}
		read := func(string) ([]byte, error) { return data, nil }
		if found, err := (contents{}).withWeights([]string{indexFile, "shard", "../shard"}, read); err == nil {
			require.Subset(t, []string{indexFile, "shard"}, found.shards)
		}
		_ = parseJSON(data, &struct {
			Template templateSource `json:"chat_template"`
			BOS      tokenName      `json:"bos_token"`
		}{})
	})
}

// FuzzGGUF overwrites a part of a real file's header, since random bytes seldom get past the container.
func FuzzGGUF(f *testing.F) {
	path := clone(f, "gguf/llama-mixed.gguf")
	sound, err := os.ReadFile(path)
	require.NoError(f, err)
	for _, key := range []string{
		"block_count", "head_count_kv", "rope.freq_base", "ggml.merges", "token_type", "eos_token_id", "attn_q.weight",
	} {
		f.Add(uint16(bytes.Index(sound, []byte(key))+len(key)+4), []byte{1})
	}
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		data := bytes.Clone(sound)
		copy(data[at:], patch)
		write(t, path, data)
		c, err := Open(path)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		defer c.Close()
		if words, err := c.Tokenizer(); err == nil {
			for _, token := range append(words.Encode("The keeper's 12 gulls"), c.Stop()...) {
				require.Less(t, int(token), c.Config().Vocabulary)
			}
		}
		_, err = Load(t.Context(), c, ref.New(), oneRow)
		require.NoError(t, err, "what opens must load")
	})
}
