package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// tokenizerFile is what matters of tokenizer.json. Its truncation and padding are not read: they
// shape batches, and transformers too switches them off unless a call asks for them.
type tokenizerFile struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *stage       `json:"normalizer"`
	PreTokenizer  *stage       `json:"pre_tokenizer"`
	PostProcessor *stage       `json:"post_processor"`
	Decoder       *stage       `json:"decoder"`
	Model         bpeModel     `json:"model"`
}

type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
}

type bpeModel struct {
	Type         string  `json:"type"` // absent from old files
	Dropout      float64 `json:"dropout"`
	Unknown      string  `json:"unk_token"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`

	vocab  []vocabEntry
	merges []string // "left right"
}

type vocabEntry struct {
	token string
	id    int32
}

// New returns the tokenizer that a Hugging Face tokenizer.json describes. It supports byte-level
// BPE with the pipelines of GPT-2, SmolLM2, Qwen2, Qwen3 and Llama 3, and refuses any other part
// or setting by name.
func New(tokenizerJSON []byte) (*Tokenizer, error) {
	if len(tokenizerJSON) > maxFileBytes {
		return nil, damaged(fmt.Errorf("it has %d bytes and the limit is %d", len(tokenizerJSON), maxFileBytes))
	}
	f, err := parseFile(strings.TrimPrefix(string(tokenizerJSON), "\ufeff"))
	// Other kinds of model lay out their vocabulary differently, so their name comes first.
	if f.Model.Type != "" && f.Model.Type != "BPE" {
		return nil, unsupported("model %.64q", f.Model.Type)
	}
	if err != nil {
		return nil, damaged(err)
	}
	if len(f.Model.vocab) == 0 {
		return nil, damaged(errors.New("it has no vocabulary"))
	}
	p, err := f.pipeline()
	if err != nil {
		return nil, err
	}
	prefix, err := prefixOf(f.PostProcessor)
	if err != nil {
		return nil, err
	}
	v, err := f.vocabulary()
	if err != nil {
		return nil, damaged(err)
	}
	t, err := build(v, p)
	if err != nil {
		return nil, damaged(err)
	}
	if f.Model.Unknown != "" && slices.Contains(t.words.merges.ofByte[:], none) {
		return nil, unsupported("unk_token in place of a missing byte")
	}
	for _, id := range prefix {
		if t.Bytes(id) == nil {
			return nil, damaged(fmt.Errorf("its post-processor adds id %d, which is no token", id))
		}
	}
	t.prefix = prefix
	return t, nil
}

func (f *tokenizerFile) vocabulary() (Vocabulary, error) {
	v := Vocabulary{Merges: f.Model.merges, Tokens: make([]string, 0, len(f.Model.vocab)+len(f.AddedTokens))}
	place := func(token string, id int32) error {
		if id < 0 || id >= maxTokens {
			return fmt.Errorf("id %d is outside 0 to %d", id, maxTokens-1)
		}
		if n := int(id) + 1 - len(v.Tokens); n > 0 {
			v.Tokens = append(v.Tokens, make([]string, n)...)
		}
		if old := v.Tokens[id]; old != "" && old != token {
			return fmt.Errorf("two tokens have id %d", id)
		}
		v.Tokens[id] = token
		return nil
	}
	for _, entry := range f.Model.vocab {
		if err := place(entry.token, entry.id); err != nil {
			return v, err
		}
	}
	for _, added := range f.AddedTokens {
		if err := place(added.Content, added.ID); err != nil {
			return v, err
		}
		v.Control = append(v.Control, added.ID)
	}
	return v, nil
}

func damaged(cause error) error {
	return fmt.Errorf("tokenizer.json is damaged: %w; download the model again", cause)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("tokenizer.json: %s is not supported; use a model with the byte-level BPE of GPT-2, SmolLM2, Qwen or Llama 3",
		fmt.Sprintf(format, args...))
}
