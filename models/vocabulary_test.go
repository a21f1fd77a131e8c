package models

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/tokenizer"
)

// ggufValue returns the type and the bytes of a setting's value.
func ggufValue(value any) (code uint32, data []byte) {
	le := binary.LittleEndian
	switch value := value.(type) {
	case int:
		return 4, le.AppendUint32(nil, uint32(value))
	case int32:
		return 5, le.AppendUint32(nil, uint32(value))
	case float32:
		return 6, le.AppendUint32(nil, math.Float32bits(value))
	case bool:
		data, _ = binary.Append(nil, le, value)
		return 7, data
	case string:
		return 8, append(le.AppendUint64(nil, uint64(len(value))), value...)
	case []int32:
		return ggufArray(value)
	case []float32:
		return ggufArray(value)
	}
	return ggufArray(value.([]string))
}

func ggufArray[T any](items []T) (uint32, []byte) {
	code, _ := ggufValue(items[0])
	data := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, code), uint64(len(items)))
	for _, item := range items {
		_, more := ggufValue(item)
		data = append(data, more...)
	}
	return 9, data
}

func ggufSetting(key string, value any) []byte {
	_, name := ggufValue(key)
	code, data := ggufValue(value)
	return slices.Concat(name, binary.LittleEndian.AppendUint32(nil, code), data)
}

// withSettings copies a GGUF fixture. It hides the old values, and adds the new with padding that keeps the tensors aligned.
func withSettings(t *testing.T, name string, settings object) string {
	path := clone(t, name)
	edit(t, path, func(data []byte) []byte {
		var added []byte
		for key, value := range settings {
			_, old := ggufValue(key)
			_, hidden := ggufValue(strings.ToUpper(key))
			data, added = bytes.Replace(data, old, hidden, 1), append(added, ggufSetting(key, value)...)
		}
		added = append(added, ggufSetting("pad", strings.Repeat(" ", -(len(added)+len(ggufSetting("pad", "")))&31))...)
		data[16] += byte(len(settings) + 1)
		return slices.Concat(data[:24], added, data[24:])
	})
	return path
}

func tokenizerOf(t *testing.T, path string) *tokenizer.Tokenizer {
	tok, err := open(t, path).Tokenizer()
	require.NoError(t, err)
	return tok
}

func TestAGGUFFileSaysWhatStandsAroundAPrompt(t *testing.T) {
	const letter = 64
	for _, c := range []struct {
		file     string
		settings object
		want     []int32
	}{
		{"qwen2-BF16", nil, []int32{letter}},
		{"qwen2-BF16", object{ggufTokenizer + "add_bos_token": true, ggufTokenizer + "bos_token_id": 507}, []int32{507, letter}},
		{"llama3-F16", nil, []int32{507, letter}},
		{"llama3-F16", object{ggufTokenizer + "add_bos_token": false}, []int32{letter}},
		{"llama3-F16", object{ggufTokenizer + "add_eos_token": true}, []int32{507, letter, 511}},
	} {
		assert.Equal(t, c.want, tokenizerOf(t, withSettings(t, "gguf/"+c.file+".gguf", c.settings)).Prompt("a"), c.settings)
	}
}

func TestTheEndOfReasoningIsNoControlToken(t *testing.T) {
	for _, name := range []string{"qwen3", "gguf/qwen3-Q8_0.gguf"} {
		tok := tokenizerOf(t, fixtures+name)
		assert.Equal(t, []int32{511}, tok.Encode("</think>"), name)
		assert.False(t, tok.IsControl(511), name)
	}
}

func TestASentencePieceGGUFIsReadAsInLlamaCpp(t *testing.T) {
	tokens := []string{"<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "ab", "<|user|>", "<b>"}
	kinds := []int32{unknownToken, controlToken, addedToken, 1, 1, 1, 1, 1, controlToken, addedToken}
	scores := []float32{0, 0, 0, 0, 0, 0, -2, -1, 0, 0}
	for b := range 256 {
		tokens, kinds, scores = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, 6), append(scores, 0)
	}
	read := func(key string, value any) *tokenizer.Tokenizer {
		tok, err := OpenTokenizer(withSettings(t, "gguf/qwen2-BF16.gguf", object{
			ggufTokenizer + "model": "llama", ggufTokenizer + "tokens": tokens, ggufTokenizer + "token_type": kinds,
			ggufTokenizer + "scores": scores, ggufTokenizer + "add_bos_token": true, ggufTokenizer + "bos_token_id": 1, key: value,
		}))
		require.NoError(t, err)
		return tok
	}
	turn := []tokenizer.Piece{{Text: "<|user|>\n", Markup: true}, {Text: "a"}}

	tok := read("general.architecture", "llama")
	assert.Equal(t, []int32{1, 3, 7, 6, 9, 6, 10 + 0xc3, 10 + 0xa9}, tok.Prompt("ab a<b>aé"))
	assert.True(t, tok.IsControl(2), "the end of a text is a control token, whatever its type")
	assert.Equal(t, []int32{8, 3, 10 + '\n', 4}, tok.EncodePieces(turn))
	assert.Equal(t, []int32{8, 6}, read("general.architecture", "phi3").EncodePieces(turn))
	assert.Equal(t, []int32{7}, read(ggufTokenizer+"add_space_prefix", false).Encode("ab"))
}

func TestTheOtherFilesOfAFolderAmendItsTokenizer(t *testing.T) {
	dir := clone(t, "qwen3")
	write(t, filepath.Join(dir, specialTokensFile), []byte(`{"eos_token": {"content": "</think>"}}`))
	assert.Contains(t, open(t, dir).Stop(), int32(511))

	// With added_tokens_decoder that file does not count. Gemma 3 has such a token beyond its rows.
	set(t, filepath.Join(dir, tokenizerConfigFile), object{"added_tokens_decoder": object{
		"510": object{"content": "<think>", "special": true}, "512": object{"content": "<image>", "special": true},
	}})
	tok := tokenizerOf(t, dir)
	assert.Equal(t, []any{true, false, 512}, []any{tok.IsControl(510), tok.IsControl(511), tok.Size()})

	write(t, filepath.Join(dir, templateFile), []byte("<image>{{ messages[0].content }}"))
	_, err := open(t, dir).Tokenizer()
	assert.ErrorContains(t, err, "513 tokens")
}

func TestTheEndOfATurnStopsAReplyThoughItIsNotMarkedSpecial(t *testing.T) {
	dir := clone(t, "llama3")
	edit(t, filepath.Join(dir, tokenizerFile), func(data []byte) []byte {
		require.Contains(t, string(data), `"special":true`)
		return bytes.ReplaceAll(data, []byte(`"special":true`), []byte(`"special":false`))
	})
	assert.Equal(t, []int32{508, 511}, open(t, dir).Stop())
}

func TestATokenizerOpensWithoutItsWeights(t *testing.T) {
	tok, err := OpenTokenizer("../testdata/tokenizer/llama2")
	require.NoError(t, err)
	assert.Equal(t, "<s> the", tok.Decode(tok.Prompt("the")))
	_, err = OpenTokenizer(filepath.Join(t.TempDir(), "absent"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestTheSpecialTokensFileIsFetchedOnlyIfItCountsAndCanBeHad(t *testing.T) {
	for _, c := range []struct {
		config      string
		there, want bool
	}{{`{}`, true, true}, {`{}`, false, false}, {`{"added_tokens_decoder": {}}`, true, false}} {
		chosen, err := Files("")([]string{configFile, tokenizerFile, tokenizerConfigFile, specialTokensFile, templateFile, weightsFile},
			func(name string) ([]byte, error) {
				switch {
				case name == configFile:
					return os.ReadFile(fixtures + "llama/" + name)
				case name == specialTokensFile && !c.there:
					return nil, os.ErrDeadlineExceeded
				}
				return []byte(c.config), nil
			})
		require.NoError(t, err)
		assert.Equal(t, c.want, slices.Contains(chosen, specialTokensFile), c)
	}
}
