package tokenizer

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func edited(t *testing.T, family, old, with string) []byte {
	data := string(fixture(t, family, "tokenizer.json"))
	require.Contains(t, data, old)
	return []byte(strings.Replace(data, old, with, 1))
}

func TestEverySpellingOfAFileGivesTheSameIDs(t *testing.T) {
	clean := fixture(t, "gpt2", "tokenizer.json")
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, clean, "", "\t"))
	quoted := `"((?:[^"\\]|\\.)+)"`
	for name, data := range map[string][]byte{
		"BOM and CRLF":      append([]byte("\ufeff"), bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n"))...),
		"escapes":           bytes.ReplaceAll(clean, []byte("Ġ"), []byte(`\u0120`)),
		"merges as strings": regexp.MustCompile(`\[`+quoted+`,`+quoted+`\]`).ReplaceAll(clean, []byte(`"$1 $2"`)),
		"no model type":     edited(t, "gpt2", `"type":"BPE",`, ""),
	} {
		require.NotEqual(t, clean, data, name)
		tok, err := New(data)
		require.NoError(t, err, name)
		for _, row := range recorded[recordedText](t, "gpt2", "texts.jsonl") {
			assert.Equal(t, row.IDs, tok.Encode(row.Text), name)
		}
	}
}

func TestUnsupportedAndDamagedFilesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ family, old, with, want string }{
		{"gpt2", `"type":"BPE"`, `"type":"WordPiece"`, `model "WordPiece" is not supported`},
		{"gpt2", `"byte_fallback":false`, `"byte_fallback":true`, "byte_fallback"},
		{"gpt2", `"dropout":null`, `"dropout":0.1`, "dropout"},
		{"gpt2", `"end_of_word_suffix":null`, `"end_of_word_suffix":"</w>"`, "end_of_word_suffix"},
		{"gpt2", `"continuing_subword_prefix":null`, `"continuing_subword_prefix":"##"`, "continuing_subword_prefix"},
		{"gpt2", `"add_prefix_space":false`, `"add_prefix_space":true`, "add_prefix_space"},
		{"gpt2", `"single_word":false`, `"single_word":true`, "single_word"},
		{"gpt2", `"pre_tokenizer":{"type":"ByteLevel"`, `"pre_tokenizer":{"type":"Metaspace"`, "Metaspace"},
		{"gpt2", `"decoder":{"type":"ByteLevel"`, `"decoder":{"type":"CTC"`, "CTC"},
		{"gpt2", `"post_processor":{"type":"ByteLevel"`, `"post_processor":{"type":"RobertaProcessing"`, "RobertaProcessing"},
		{"smollm", `"unk_token":null`, `"unk_token":"<|endoftext|>"`, "unk_token"},
		{"smollm", `"individual_digits":true`, `"individual_digits":false`, "individual_digits"},
		{"qwen", `"NFC"`, `"NFKC"`, "NFKC"},
		{"qwen", `"Isolated"`, `"Removed"`, "Removed"},
		{"granite", `"invert":true`, `"invert":false`, "Removed"},
		{"llama2", `"prepend":"▁"`, `"prepend":"_"`, `normalizer "Prepend"`},
		{"llama2", `"ignore_merges":false`, `"ignore_merges":true`, "ignore_merges"},
		{"llama2", `"<0xF1>"`, `"<0xG1>"`, "unk_token"},
		{"mistral", `"first"`, `"last"`, `prepend_scheme "last"`},
		{"mistral", `"type":"Fuse"`, `"type":"CTC"`, "CTC"},
		{"gemma", `"type":"Replace"`, `"type":"Precompiled"`, "Precompiled"},
		{"llama3", `{1,3}`, `{1,4}`, "{1,4}"},
		{"llama3", `"ids":[507]`, `"ids":[999]`, "id 999"},
		{"gpt2", `"!":0`, `"!":1`, "two tokens have id 1"},
		{"gpt2", `"!":0`, `"!":-1`, "a token id"},
		{"gpt2", `"!":0`, `"!":2000000000`, "id 2000000000 is outside"},
		{"gpt2", `"!":0`, `"\x":0`, "valid escapes"},
		{"gpt2", `"!":0`, "\"\xff\":0", "not UTF-8"},
		{"gpt2", `"!":0`, `"` + strings.Repeat("!", 1025) + `":0`, "the limit is 1024"},
		{"gpt2", `"merges":[`, `"merges":["no such",`, `merge 0 needs`},
		{"gpt2", `"normalizer":null`, `"normalizer":` + strings.Repeat("[", 1e5), "damaged"},
	} {
		_, err := New(edited(t, c.family, c.old, c.with))
		assert.ErrorContains(t, err, c.want)
	}
	_, err := New([]byte(`{"model":{"type":"Unigram","vocab":[["a",0.0]]}}`))
	assert.ErrorContains(t, err, `model "Unigram" is not supported`)
}

func TestATruncatedFileIsRefused(t *testing.T) {
	data := bytes.TrimSpace(fixture(t, "llama3", "tokenizer.json"))
	for n := len(data) - 1; n >= 0; n -= 37 {
		_, err := New(data[:n])
		require.ErrorContains(t, err, "tokenizer.json is damaged")
	}
}

func TestBadVocabulariesAreRefusedByName(t *testing.T) {
	for want, v := range map[string]Vocabulary{
		`"falcon" is not supported`: {Tokens: []string{"a"}, Pre: "falcon"},
		"neither merges nor scores": {Tokens: []string{"a"}, SentencePiece: true},
		"scores for 1":              {Tokens: []string{"a", "b"}, Scores: []float32{0}, SentencePiece: true},
		"no tokens":                 {Pre: "qwen2"},
		"control token 1":           {Tokens: []string{"a"}, Control: []int32{1}, Pre: "qwen2"},
		`merge 0 needs "aa"`:        {Tokens: []string{"a"}, Merges: []string{"a a"}, Pre: "qwen2"},
	} {
		_, err := FromVocabulary(v)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzNew(f *testing.F) {
	for _, family := range families {
		f.Add(fixture(f, family, "tokenizer.json"), "it's 12 <|im_end|>")
	}
	f.Add([]byte(`{"added_tokens":[{"id":2,"content":"ab"}],"pre_tokenizer":{"type":"ByteLevel"},
		"model":{"vocab":{"a":0,"b":1,"ab":2,"ba":3},"merges":["a b",["b","a"]]}}`), "abba")
	isOrdinary := func(token AddedToken) bool { return !token.Special }
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		tok, err := New(data)
		if err != nil {
			return
		}
		ids := tok.Encode(text)
		require.False(t, slices.ContainsFunc(ids, func(id int32) bool { return tok.IsControl(id) || tok.Bytes(id) == nil }))
		if !tok.pipeline.nfc && !tok.pipeline.sentencePiece && !slices.ContainsFunc(tok.added.all, isOrdinary) &&
			!slices.Contains(tok.merges.ofByte[:], none) {
			require.Equal(t, text, tok.Decode(ids))
		}
	})
}
