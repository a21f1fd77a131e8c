package wordpiece

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const fixture = "../../../testdata/rerank"

type object = map[string]any

func readJSON(t testing.TB, folder, name string, into any) {
	data, err := os.ReadFile(filepath.Join(folder, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, into))
}

// edited reads a folder's tokenizer after a change.
func edited(t testing.TB, folder string, change func(file object)) (*Tokenizer, error) {
	var file object
	readJSON(t, folder, "tokenizer.json", &file)
	change(file)
	data, err := json.Marshal(file)
	require.NoError(t, err)
	return New(data)
}

func set(section string, changes object) func(object) {
	return func(file object) { maps.Copy(file[section].(object), changes) }
}

func tiny(t testing.TB) *Tokenizer {
	tok, err := edited(t, fixture, func(object) {})
	require.NoError(t, err)
	return tok
}

// scripts/parity_rerank.py records the fixture, and sets DIVKV_RERANK_PARITY to check a real model.
func TestTokensAndPairsEqualHuggingFaces(t *testing.T) {
	type cases []struct {
		Text   string
		IDs    []int32
		Second int
	}
	var want struct {
		Encodings []struct {
			Normalizer object
			Cases      cases
		}
		Scores []struct {
			Query  string
			Window int
			Cases  cases
		}
	}
	folder := cmp.Or(os.Getenv("DIVKV_RERANK_PARITY"), fixture)
	readJSON(t, folder, "expected.json", &want)
	require.NotEmpty(t, want.Encodings)
	require.NotEmpty(t, want.Scores)
	tokens := 0
	for _, group := range want.Encodings {
		tok, err := edited(t, folder, set("normalizer", group.Normalizer))
		require.NoError(t, err)
		for _, c := range group.Cases {
			require.Equal(t, c.IDs, append([]int32{}, tok.Encode(c.Text)...), "%+q with %v", c.Text, group.Normalizer)
			tokens += len(c.IDs)
		}
	}
	t.Logf("%d tokens are equal", tokens)

	tok, err := edited(t, folder, func(object) {})
	require.NoError(t, err)
	for _, group := range want.Scores {
		for _, c := range group.Cases {
			assert.Equal(t, Pair{c.IDs, c.Second}, tok.Pair(tok.Encode(group.Query), tok.Encode(c.Text), group.Window), "%+q", c.Text)
		}
	}
}

func TestASpecialTokenThatLooksLikeAWordIsStillText(t *testing.T) {
	tok, err := edited(t, fixture, func(file object) {
		vocabulary := file["model"].(object)["vocab"].(object)
		file["post_processor"] = object{"type": "BertProcessing", "cls": []any{"keeper", vocabulary["keeper"]}, "sep": []any{"##s", vocabulary["##s"]}}
	})
	require.NoError(t, err)
	plain := tiny(t)
	assert.Equal(t, []int32{plain.starts["keep"], plain.continuations["er"], tok.unknown}, tok.Encode("keeper winds"))
	assert.Equal(t, []int32{plain.starts["keeper"], plain.continuations["s"], plain.continuations["s"]}, tok.Pair(nil, nil, 9).Tokens)
}

func TestOtherTokenizersAreRefusedByName(t *testing.T) {
	for want, change := range map[string]func(object){
		`model "Unigram"`:           set("model", object{"type": "Unigram", "vocab": []any{}}),
		`normalizer "NFKC"`:         set("normalizer", object{"type": "NFKC"}),
		`pre-tokenizer "ByteLevel"`: set("pre_tokenizer", object{"type": "ByteLevel"}),
		`"RobertaProcessing"`:       set("post_processor", object{"type": "RobertaProcessing"}),
		`"TemplateProcessing"`:      func(f object) { slices.Reverse(f["post_processor"].(object)["pair"].([]any)) },
		`added token "covid"`:       func(f object) { f["added_tokens"] = []any{object{"content": "covid"}} },
		`lacks "<unk>"`:             set("model", object{"unk_token": "<unk>"}),
		"from 1 to 1000":            set("model", object{"max_input_chars_per_word": 1001}),
		"id is negative":            func(f object) { f["model"].(object)["vocab"].(object)["x"] = -1 },
		"malformed":                 set("model", object{"vocab": 3}),
	} {
		_, err := edited(t, fixture, change)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPairFillsItsLimitWithTheStartsOfBothTexts(t *testing.T) {
	tok := tiny(t)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(rapid.Int32Range(5, 99), 0, 20)
		first, second, limit := text.Draw(t, "first"), text.Draw(t, "second"), rapid.IntRange(3, 45).Draw(t, "limit")
		p := tok.Pair(first, second, limit)
		require.Len(t, p.Tokens, min(len(first)+len(second)+3, limit))
		a, b := first[:p.Second-2], second[:len(p.Tokens)-p.Second-1]
		require.Equal(t, slices.Concat([]int32{tok.class}, a, []int32{tok.sep}, b, []int32{tok.sep}), p.Tokens)
		require.True(t, len(a) == len(first) || len(a) >= len(b)-1)
		require.True(t, len(b) == len(second) || len(b) >= len(a)-1)
	})
}

// awkward is texts that are slow to tokenize naively, when repeated.
var awkward = map[string]string{
	"one word": "a", "longest words": strings.Repeat("q", 100) + " ", "unknown ends": strings.Repeat("q", 99) + "☃ ",
	"marks": "\u0301\u0316", "punctuation": "[", "spaces": " ", "ideographs": "灯", "broken": "\xff", "special": "[SEP][CLS]",
}

func FuzzEncode(f *testing.F) {
	for _, text := range awkward {
		f.Add(strings.Repeat(text, 150))
	}
	tok := tiny(f)
	f.Fuzz(func(t *testing.T, text string) {
		tokens := tok.Encode(text)
		for _, token := range tokens {
			const ordinary = 5 // the fixture's special tokens come first
			require.True(t, token == tok.unknown || ordinary <= token && int(token) < tok.Size(), "token %d", token)
		}
		require.LessOrEqual(t, len(tokens), len(text))
		require.Equal(t, slices.Concat(tokens, tokens), tok.Encode(text+"\r\n"+text))
	})
}

// BenchmarkEncode shows linear time: bytes per second are the same at both sizes.
func BenchmarkEncode(b *testing.B) {
	tok := tiny(b)
	for _, name := range slices.Sorted(maps.Keys(awkward)) {
		for _, size := range []int{1 << 14, 1 << 20} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				text := strings.Repeat(awkward[name], size/len(awkward[name]))
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					tok.Encode(text)
				}
			})
		}
	}
}

func FuzzNew(f *testing.F) {
	f.Add([]byte(`{"normalizer":{"type":"BertNormalizer","lowercase":true},"pre_tokenizer":{"type":"BertPreTokenizer"},
		"post_processor":{"type":"BertProcessing","cls":["C",1],"sep":["S",2]},"added_tokens":[{"content":"b","special":true}],
		"model":{"unk_token":"U","continuing_subword_prefix":"##","max_input_chars_per_word":9,"vocab":{"U":0,"C":1,"S":2,"a":3,"##b":4}}}`), "Ab b C")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		tok, err := New(data)
		if err != nil {
			return
		}
		for _, token := range tok.Encode(text) {
			require.True(t, 0 <= token && int(token) < tok.Size(), "token %d", token)
		}
	})
}
