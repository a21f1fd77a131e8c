package tokenizer

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	byteLevel     = []string{"gpt2", "smollm", "qwen", "llama3", "granite", "tekken", "gpt4o"}
	sentencePiece = []string{"llama2", "mistral", "phi3", "gemma", "metaspace"}
	families      = slices.Concat(byteLevel, sentencePiece)
	chatFamilies  = []string{"smollm", "qwen", "llama3", "granite", "gpt4o", "llama2", "mistral", "phi3", "gemma"}
)

// fixture reads a file of a family in testdata, or of a folder that is laid out as they are.
func fixture(t testing.TB, family, name string) []byte {
	if !filepath.IsAbs(family) {
		family = filepath.Join("..", "testdata", "tokenizer", family)
	}
	data, err := os.ReadFile(filepath.Join(family, name))
	require.NoError(t, err)
	return data
}

func load(t testing.TB, family string) *Tokenizer {
	tok, err := New(fixture(t, family, "tokenizer.json"))
	require.NoError(t, err)
	return tok
}

// recorded reads what scripts/parity_tokenizer.py stored of Hugging Face's results.
func recorded[Row any](t testing.TB, family, name string) (rows []Row) {
	for line := range bytes.Lines(fixture(t, family, name)) {
		var row Row
		require.NoError(t, json.Unmarshal(line, &row))
		rows = append(rows, row)
	}
	require.NotEmpty(t, rows)
	return rows
}

type recordedText struct {
	Text    string
	Words   []int // lengths in characters
	IDs     []int32
	Decoded string // in SentencePiece
}

func mixture(rng *rand.Rand, fragments []string, most int) string {
	var text strings.Builder
	for range rng.IntN(most + 1) {
		text.WriteString(fragments[rng.IntN(len(fragments))])
	}
	return text.String()
}

func TestWordsAndIDsEqualHuggingFace(t *testing.T) {
	for _, family := range byteLevel {
		tok := load(t, family)
		for _, row := range recorded[recordedText](t, family, "texts.jsonl") {
			assert.Equal(t, row.IDs, tok.Encode(row.Text), "%s %q", family, row.Text)
			words, text := []int{}, row.Text
			if tok.pipeline.nfc {
				text = toNFC(text)
			}
			for text != "" {
				n := tok.pipeline.split(text)
				words, text = append(words, utf8.RuneCountInString(text[:n])), text[n:]
			}
			assert.Equal(t, row.Words, words, "%s %q", family, row.Text)
		}
	}
}

func TestVocabularyGivesTheSameTokenizerAsJSON(t *testing.T) {
	for family, pre := range map[string]string{
		"gpt2": "gpt-2", "smollm": "smollm", "qwen": "qwen2", "llama3": "llama-bpe",
		"granite": "dbrx", "tekken": "tekken", "gpt4o": "gpt-4o",
	} {
		f, err := parseFile(string(fixture(t, family, "tokenizer.json")))
		require.NoError(t, err)
		v, err := f.vocabulary()
		require.NoError(t, err)
		v.Pre = pre
		tok, err := FromVocabulary(v)
		require.NoError(t, err)
		for _, row := range recorded[recordedText](t, family, "texts.jsonl") {
			assert.Equal(t, row.IDs, tok.Encode(row.Text), "%s %q", family, row.Text)
		}
	}
}

func TestIgnoreMergesMakesAKnownWordOneToken(t *testing.T) {
	assert.Len(t, load(t, "llama3").Encode(" lighthousekeeper"), 1)
	tok, err := New(edited(t, "llama3", `"ignore_merges":true`, `"ignore_merges":false`))
	require.NoError(t, err)
	assert.Greater(t, len(tok.Encode(" lighthousekeeper")), 1)
}

func TestDecodingReturnsEveryByteThatTheVocabularyHas(t *testing.T) {
	const lackedBySmolLM = "\x04\x06\x13\x14\x16\x1d\xc0\xc1\xf1\xf2\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff"
	fragments := []string{" ", "  ", "\n", "\r\n", "'", "'s", "the", "12", "灯", "🙂", "\u00a0", "\ufffd", "\xe7\x81"}
	fragments = slices.Repeat(fragments, 20)
	for b := range 256 {
		fragments = append(fragments, string([]byte{byte(b)}))
	}
	for _, family := range families {
		tok, rng := load(t, family), rand.New(rand.NewPCG(1, 1))
		for range 1000 {
			text := mixture(rng, fragments, 30)
			want := text
			switch family {
			case "qwen":
				want = toNFC(text)
			case "mistral", "metaspace":
				want = strings.TrimPrefix(text, " ") // it stands for the one that is put first
			case "smollm":
				want = string(slices.DeleteFunc([]byte(text), func(b byte) bool { return strings.IndexByte(lackedBySmolLM, b) >= 0 }))
			}
			require.Equal(t, want, tok.Decode(tok.Encode(text)), family)
		}
	}
}

// Were any step quadratic, these would take from many seconds to hours.
func TestLongRunsAreEncodedWhole(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		for _, unit := range []string{"the", " ", "\n ", "1", "\u0301", "<|im_end|>"} {
			text := "." + strings.Repeat(unit, 60_000/len(unit))
			assert.True(t, tok.Decode(tok.Encode(text)) == text, "%s %q", family, unit)
		}
	}
	tok, text := load(t, "gpt2"), strings.Repeat("q", maxWord+5)
	assert.True(t, tok.Decode(tok.Encode(text)) == text)
	ids := load(t, "gemma").Encode(strings.Repeat("灯", maxWord/3+5))
	assert.Len(t, slices.Compact(ids), 1, "a character is cut")
}

// The lists are shuffled and repeat merges, so they are not in the order of the ids, which tiktoken assumes.
func TestAnyMergeListIsAppliedInItsOwnOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 400 {
		v := Vocabulary{Tokens: []string{"a", "b"}, Pre: "gpt-2"}
		for range 20 {
			left, right := v.Tokens[rng.IntN(len(v.Tokens))], v.Tokens[rng.IntN(len(v.Tokens))]
			if len(left+right) > 6 {
				continue
			}
			if v.Merges = append(v.Merges, left+" "+right); !slices.Contains(v.Tokens, left+right) {
				v.Tokens = append(v.Tokens, left+right)
			}
		}
		for range rng.IntN(4) {
			i, j := rng.IntN(len(v.Merges)), rng.IntN(len(v.Merges))
			v.Merges[i], v.Merges[j] = v.Merges[j], v.Merges[i]
		}
		tok, err := FromVocabulary(v)
		require.NoError(t, err)
		for _, word := range append(v.Tokens, mixture(rng, v.Tokens, 6)+"a", strings.Repeat(mixture(rng, v.Tokens, 3)+"b", 30)) {
			var got []string
			for _, id := range tok.Encode(word) {
				got = append(got, v.Tokens[id])
			}
			require.Equal(t, mergeSlowly(word, v.Merges), got, "%q", v.Merges)
		}
	}
}

// mergeSlowly is BPE by its definition. Of a repeated merge the last counts, as in tokenizers.
func mergeSlowly(word string, merges []string) []string {
	ranks := map[[2]string]int{}
	for rank, merge := range merges {
		ranks[[2]string(strings.Fields(merge))] = rank
	}
	for parts := strings.Split(word, ""); ; {
		best, at := len(merges), none
		for i := range len(parts) - 1 {
			if rank, ok := ranks[[2]string(parts[i:])]; ok && rank < best {
				best, at = rank, i
			}
		}
		if at == none {
			return parts
		}
		parts = slices.Replace(parts, at, at+2, parts[at]+parts[at+1])
	}
}

func TestNoMergeOrWholeWordReachesAControlToken(t *testing.T) {
	for _, pre := range []string{"gpt-2", "llama-bpe"} {
		tok, err := FromVocabulary(Vocabulary{
			Tokens: []string{"a", "b", "ab", "c"}, Merges: []string{"a b"}, Control: []int32{2, 3}, Pre: pre,
		})
		require.NoError(t, err)
		assert.Equal(t, []int32{0, 1}, tok.Encode("ab"))
		assert.Empty(t, tok.Encode("c"))
	}
}

func TestTokensAreLookedUpByIDAndName(t *testing.T) {
	tok := load(t, "qwen")
	id, ok := tok.Control("<|im_end|>")
	assert.True(t, ok && tok.IsControl(id))
	assert.Equal(t, "<|im_end|>", string(tok.Bytes(id)))
	_, ok = tok.Control("the")
	assert.False(t, ok)
	assert.Equal(t, 512, tok.Size())
	assert.Empty(t, tok.Prefix())
	for _, outside := range []int32{-1, 512} {
		assert.Nil(t, tok.Bytes(outside))
		assert.False(t, tok.IsControl(outside))
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { _ = tok.Bytes(300) }))
}

func TestGoroutinesShareATokenizerAndATemplate(t *testing.T) {
	tok, tp := load(t, "qwen"), loadTemplate(t, "qwen")
	chats := recorded[recordedChat](t, "qwen", "chats.jsonl")
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for _, chat := range chats {
				pieces, err := chat.render(tp)
				assert.NoError(t, err)
				assert.Equal(t, chat.IDs, tok.EncodePieces(pieces))
			}
		})
	}
	all.Wait()
}

// BenchmarkEncode shows linear time as equal MB/s at both lengths.
func BenchmarkEncode(b *testing.B) {
	units := map[string]string{"prose": "The keeper didn't trust it. ", "word": "the", "spaces": " ", "marks": "\u0301", "capitals": "A灯"}
	for _, family := range []string{"qwen", "gpt4o", "llama2"} {
		tok := load(b, family)
		for name, unit := range units {
			for size, n := range map[string]int{"100K": 1e5, "1M": 1e6} {
				b.Run(family+"/"+name+"/"+size, func(b *testing.B) {
					text := strings.Repeat(unit, n/len(unit))
					b.SetBytes(int64(len(text)))
					for b.Loop() {
						tok.Encode(text)
					}
				})
			}
		}
	}
}
