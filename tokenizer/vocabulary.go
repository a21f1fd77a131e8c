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
	maxAffix      = 16 // tokens before or after each text
)

// Vocabulary is a tokenizer as a GGUF file holds it.
type Vocabulary struct {
	Tokens  []string     // by id, as the vocabulary spells them; added tokens as plain text
	Merges  []string     // "left right", first applied first
	Control []int32      // the ids of control tokens that are not in Added
	Added   []AddedToken // their texts are taken from Tokens
	// Prefix and Suffix are what the model expects before and after plain text.
	Prefix, Suffix []int32

	// Pre names the pipeline of a byte-level vocabulary, as tokenizer.ggml.pre does: "llama-bpe", say.
	Pre string

	// SentencePiece says that tokens are spelt in characters, with "▁" for a space and "<0x0A>" for a byte.
	SentencePiece bool
	Scores        []float32 // by id, in place of Merges: the token with the highest is formed first
	SpacePrefix   bool      // a space is put before a text, and after each added token
}

// ggufPipelines follow the tokenizer.json of the models that have each name. So qwen2 has NFC and
// smaug-bpe, which is SmolLM3's, has whole words, though llama.cpp leaves both out.
var ggufPipelines = map[string]pipeline{
	"gpt-2":            {split: splitGPT2},
	"phi-2":            {split: splitGPT2},
	"smollm":           {split: splitSmolLM},
	"refact":           {split: splitSmolLM},
	"starcoder":        {split: splitSmolLM},
	"qwen2":            {split: splitQwen, nfc: true},
	"deepseek-r1-qwen": {split: splitQwen, nfc: true},
	"dbrx":             {split: splitLlama3},
	"llama-bpe":        {split: splitLlama3, wholeWords: true},
	"llama-v3":         {split: splitLlama3, wholeWords: true},
	"llama3":           {split: splitLlama3, wholeWords: true},
	"smaug-bpe":        {split: splitLlama3, wholeWords: true},
	"gpt-4o":           {split: splitGPT4o},
	"tekken":           {split: splitTekken, wholeWords: true},
	"pixtral":          {split: splitTekken, wholeWords: true},
}

// FromVocabulary returns the tokenizer that New makes of the same model's tokenizer.json.
func FromVocabulary(v Vocabulary) (*Tokenizer, error) {
	p, ok := ggufPipelines[v.Pre]
	switch {
	case v.SentencePiece && v.SpacePrefix:
		p = pipeline{sentencePiece: true, space: prependSpace}
	case v.SentencePiece:
		p = pipeline{sentencePiece: true}
	case !ok:
		known := strings.Join(slices.Sorted(maps.Keys(ggufPipelines)), ", ")
		return nil, fmt.Errorf("pre-tokenizer %.64q is not supported; use a model with one of %s", v.Pre, known)
	}
	t, err := build(v, p)
	if err != nil {
		return nil, fmt.Errorf("vocabulary is damaged: %w; download the model again", err)
	}
	return t, nil
}

func build(v Vocabulary, p pipeline) (*Tokenizer, error) {
	switch {
	case len(v.Tokens) == 0:
		return nil, errors.New("it has no tokens")
	case len(v.Tokens) > maxTokens:
		return nil, fmt.Errorf("it has %d tokens and the limit is %d", len(v.Tokens), maxTokens)
	case len(v.Merges) > maxMerges:
		return nil, fmt.Errorf("it has %d merges and the limit is %d", len(v.Merges), maxMerges)
	case v.SentencePiece && len(v.Merges) == 0 && len(v.Scores) == 0:
		return nil, errors.New("it has neither merges nor scores")
	}
	if err := v.completeAdded(); err != nil {
		return nil, err
	}
	t := &Tokenizer{pipeline: p, prefix: slices.Clone(v.Prefix), suffix: slices.Clone(v.Suffix)}
	t.added = addedTokens{all: v.Added, control: make([]bool, len(v.Tokens))}
	for _, token := range v.Added {
		t.added.control[token.ID] = t.added.control[token.ID] || token.Special
	}
	t.added.index(p, func(string) bool { return false })

	plain, err := t.spellOut(&v)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Concat(v.Prefix, v.Suffix) {
		if t.Bytes(id) == nil {
			return nil, fmt.Errorf("it adds id %d to each text, which is no token", id)
		}
	}
	finish := t.buildByteLevel
	if p.sentencePiece {
		finish = t.buildSentencePiece
	}
	if err := finish(&v, plain); err != nil {
		return nil, err
	}
	return t, nil
}

// completeAdded makes Added a list of its own that has the control tokens too, and all their texts.
func (v *Vocabulary) completeAdded() error {
	v.Added = slices.Clone(v.Added)
	for _, id := range v.Control {
		v.Added = append(v.Added, AddedToken{ID: id, Special: true})
	}
	for i, token := range v.Added {
		if token.ID < 0 || int(token.ID) >= len(v.Tokens) {
			return fmt.Errorf("added or control token %d is not among its %d tokens", token.ID, len(v.Tokens))
		}
		v.Added[i].Text = strings.Clone(v.Tokens[token.ID]) // the clone lets go of the file
	}
	return nil
}

// spellOut fills in the bytes of every token, and returns by their spelling those that merges may use.
func (t *Tokenizer) spellOut(v *Vocabulary) (plain map[string]int32, err error) {
	unspell := appendUnspelled
	if t.pipeline.sentencePiece {
		unspell = appendPiece
	}
	spelled := 0
	for _, token := range v.Tokens {
		spelled += len(token)
	}
	spaced := map[int32]bool{} // added tokens that are found with the space before them, and so stand for it too
	for _, token := range t.added.inNormalized.tokens {
		spaced[token.ID] = t.pipeline.space == prependSpace
	}
	plain = make(map[string]int32, len(v.Tokens))
	table := tokenTable{bytes: make([]byte, 0, spelled), ends: make([]int, 1, len(v.Tokens)+1)}
	for id, token := range v.Tokens {
		start, ok := len(table.bytes), false
		if spaced[int32(id)] {
			table.bytes = append(table.bytes, ' ')
		}
		if !t.added.control[id] {
			table.bytes, ok = unspell(table.bytes, token)
		}
		if !ok {
			table.bytes = append(table.bytes[:start], token...)
		} else if token != "" {
			plain[token] = int32(id)
		}
		if n := len(table.bytes) - start; n > maxTokenBytes {
			return nil, fmt.Errorf("token %d has %d bytes and the limit is %d", id, n, maxTokenBytes)
		}
		table.ends = append(table.ends, len(table.bytes))
	}
	t.tokens = table
	return plain, nil
}

func idOf(tokens map[string]int32, spelling string) int32 {
	if id, ok := tokens[spelling]; ok {
		return id
	}
	return none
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
