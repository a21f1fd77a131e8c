package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits on a vocabulary. The largest in use have about 262,000 tokens, of at most 256 bytes.
const (
	maxTokens     = 1 << idBits
	maxMerges     = rankMask
	maxTokenBytes = 1024
	maxFileBytes  = 256 << 20
	maxPrefix     = 16
)

// Vocabulary is a byte-level BPE tokenizer as a GGUF file holds it.
type Vocabulary struct {
	Tokens  []string // by id, in GPT-2's printable alphabet; control tokens as plain text
	Merges  []string // "left right", first applied first
	Control []int32  // the ids of control and user-defined tokens
	Pre     string   // tokenizer.ggml.pre: "gpt-2", "smollm", "qwen2", "llama-bpe" or an alias
}

// pipeline is all that tells one family's tokenizer from another's, besides the vocabulary.
type pipeline struct {
	nfc        bool
	split      splitter
	wholeWords bool // ignore_merges: a word that is in the vocabulary is one token
}

var ggufPipelines = map[string]pipeline{
	"gpt-2":            {split: splitGPT2},
	"phi-2":            {split: splitGPT2},
	"smollm":           {split: splitSmolLM},
	"qwen2":            {split: splitQwen, nfc: true},
	"deepseek-r1-qwen": {split: splitQwen, nfc: true},
	"llama-bpe":        {split: splitLlama3, wholeWords: true},
	"llama-v3":         {split: splitLlama3, wholeWords: true},
	"llama3":           {split: splitLlama3, wholeWords: true},
}

// FromVocabulary returns the tokenizer that New makes of the same model's tokenizer.json.
func FromVocabulary(v Vocabulary) (*Tokenizer, error) {
	p, ok := ggufPipelines[v.Pre]
	if !ok {
		known := strings.Join(slices.Sorted(maps.Keys(ggufPipelines)), ", ")
		return nil, fmt.Errorf("pre-tokenizer %.64q is not supported; use a model with one of %s", v.Pre, known)
	}
	t, err := build(v, p)
	if err != nil {
		return nil, fmt.Errorf("vocabulary is damaged: %w; download the model again", err)
	}
	if bos, ok := t.Control("<|begin_of_text|>"); ok && p.wholeWords {
		t.prefix = []int32{bos}
	}
	return t, nil
}

func build(v Vocabulary, p pipeline) (*Tokenizer, error) {
	if len(v.Tokens) == 0 {
		return nil, errors.New("it has no tokens")
	}
	if len(v.Tokens) > maxTokens {
		return nil, fmt.Errorf("it has %d tokens and the limit is %d", len(v.Tokens), maxTokens)
	}
	if len(v.Merges) > maxMerges {
		return nil, fmt.Errorf("it has %d merges and the limit is %d", len(v.Merges), maxMerges)
	}
	t := &Tokenizer{pipeline: p}
	t.controls = controls{is: make([]bool, len(v.Tokens)), ids: make(map[string]int32, len(v.Control))}
	for _, id := range v.Control {
		if id < 0 || int(id) >= len(v.Tokens) {
			return nil, fmt.Errorf("control token %d is not among its %d tokens", id, len(v.Tokens))
		}
		t.controls.is[id] = true
		t.controls.add(strings.Clone(v.Tokens[id]), id) // the clone lets go of the file
	}

	plain := make(map[string]int32, len(v.Tokens)) // by printable spelling
	plainIDs := make([]int32, 0, len(v.Tokens))
	t.tokens.ends = make([]int, 1, len(v.Tokens)+1)
	spelled := 0
	for _, token := range v.Tokens {
		spelled += len(token)
	}
	t.tokens.bytes = make([]byte, 0, spelled)
	for id, token := range v.Tokens {
		start := len(t.tokens.bytes)
		var ok bool
		if !t.controls.is[id] {
			t.tokens.bytes, ok = appendUnspelled(t.tokens.bytes, token)
		}
		if !ok {
			t.tokens.bytes = append(t.tokens.bytes[:start], token...)
		} else if token != "" {
			plain[token], plainIDs = int32(id), append(plainIDs, int32(id))
		}
		if n := len(t.tokens.bytes) - start; n > maxTokenBytes {
			return nil, fmt.Errorf("token %d has %d bytes and the limit is %d", id, n, maxTokenBytes)
		}
		t.tokens.ends = append(t.tokens.ends, len(t.tokens.bytes))
	}

	merges, err := newMergeTable(v.Merges, plain, t.controls.ids)
	if err != nil {
		return nil, err
	}
	t.words, err = newWordEncoder(&t.tokens, plainIDs, merges, p.wholeWords)
	return t, err
}

// tokenTable holds the bytes of all tokens end to end: token i is bytes[ends[i]:ends[i+1]].
type tokenTable struct {
	bytes []byte
	ends  []int
}

func (t *tokenTable) size() int { return len(t.ends) - 1 }

func (t *tokenTable) at(id int32) []byte {
	if id < 0 || int(id) >= t.size() || t.ends[id] == t.ends[id+1] {
		return nil
	}
	return t.bytes[t.ends[id]:t.ends[id+1]:t.ends[id+1]]
}

// Vocabularies spell each byte as one printable character: visible Latin-1 as itself, and the
// other 68 bytes, in order, as U+0100 onwards. byteOf is -1 for a character that spells none.
var spellingOf, byteOf = func() (spelling [256]rune, bytes [256 + 68]int16) {
	next := rune(256)
	for b := range rune(256) {
		spelling[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			spelling[b], bytes[b] = next, -1
			next++
		}
		bytes[spelling[b]] = int16(b)
	}
	return spelling, bytes
}()

// appendUnspelled appends the bytes that token spells, and reports whether all of it spells bytes.
func appendUnspelled(dst []byte, token string) ([]byte, bool) {
	for _, r := range token {
		if int(r) >= len(byteOf) || byteOf[r] < 0 {
			return dst, false
		}
		dst = append(dst, byte(byteOf[r]))
	}
	return dst, true
}
