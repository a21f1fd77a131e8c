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
	AddedTokens   []AddedToken `json:"added_tokens"`
	Normalizer    *stage       `json:"normalizer"`
	PreTokenizer  *stage       `json:"pre_tokenizer"`
	PostProcessor *stage       `json:"post_processor"`
	Decoder       *stage       `json:"decoder"`
	Model         bpeModel     `json:"model"`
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

// Amendments is what a checkpoint's other files say of the tokens of its tokenizer.json.
type Amendments struct {
	Added   []AddedToken // those whose id is not in the file are added to it
	Special []string     // the texts of added tokens that are special, whatever the file says
	// Omit, if set, picks added tokens to leave out.
	Omit func(AddedToken) bool
}

// New returns the tokenizer that a Hugging Face tokenizer.json describes. It supports BPE, byte-level or
// SentencePiece's with byte fallback, in the pipelines of known families, and refuses any other part
// or setting by name.
func New(tokenizerJSON []byte) (*Tokenizer, error) { return NewAmended(tokenizerJSON, Amendments{}) }

// NewAmended is New for a file that is part of a checkpoint.
func NewAmended(tokenizerJSON []byte, amendments Amendments) (*Tokenizer, error) {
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
	f.amend(amendments)
	p, err := f.pipeline()
	if err != nil {
		return nil, err
	}
	v, err := f.vocabulary()
	if err != nil {
		return nil, damaged(err)
	}
	if v.Prefix, v.Suffix, err = affixesOf(f.PostProcessor); err != nil {
		return nil, err
	}
	t, err := build(v, p)
	if err != nil {
		return nil, damaged(err)
	}
	if f.Model.Unknown != "" && slices.Contains(t.merges.ofByte[:], none) {
		return nil, unsupported("unk_token in place of a missing byte")
	}
	return t, nil
}

func (f *tokenizerFile) amend(a Amendments) {
	special, taken := map[string]bool{}, map[int32]bool{}
	for _, name := range a.Special {
		special[name] = true
	}
	for _, token := range f.AddedTokens {
		taken[token.ID] = true
	}
	for _, token := range a.Added {
		special[token.Text] = special[token.Text] || token.Special
		if !taken[token.ID] {
			f.AddedTokens = append(f.AddedTokens, token)
		}
	}
	for i, token := range f.AddedTokens {
		f.AddedTokens[i].Special = token.Special || special[token.Text]
	}
	if a.Omit != nil {
		f.AddedTokens = slices.DeleteFunc(f.AddedTokens, a.Omit)
	}
}

func (f *tokenizerFile) vocabulary() (Vocabulary, error) {
	v := Vocabulary{Merges: f.Model.merges, Added: f.AddedTokens, Tokens: make([]string, 0, len(f.Model.vocab)+len(f.AddedTokens))}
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
		if err := place(added.Text, added.ID); err != nil {
			return v, err
		}
	}
	return v, nil
}

func damaged(cause error) error {
	return fmt.Errorf("tokenizer.json is damaged: %w; download the model again", cause)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("tokenizer.json: %s is not supported; use a model of a supported family", fmt.Sprintf(format, args...))
}
