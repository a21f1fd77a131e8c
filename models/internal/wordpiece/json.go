package wordpiece

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	maxTokens = 1 << 21
	// maxWord bounds the characters of a word, and so the cost of one. BERT's own limit is 100.
	maxWord = 1000
)

// file is what matters of tokenizer.json.
type file struct {
	Added []struct {
		Content string
		Special bool
	} `json:"added_tokens"`
	Normalizer struct {
		Type         string
		Clean        bool  `json:"clean_text"`
		Ideographs   bool  `json:"handle_chinese_chars"`
		StripAccents *bool `json:"strip_accents"`
		Lowercase    bool
	}
	Splitter struct{ Type string } `json:"pre_tokenizer"`
	Template template              `json:"post_processor"`
	Model    struct {
		Type        string
		Unknown     string          `json:"unk_token"`
		Prefix      string          `json:"continuing_subword_prefix"`
		LongestWord int             `json:"max_input_chars_per_word"`
		Vocabulary  json.RawMessage `json:"vocab"` // its type depends on the model's
	}
}

// template is a TemplateProcessing or a BertProcessing.
type template struct {
	Type string
	Pair []struct{ SpecialToken, Sequence slot }
	// Each is a token's name, without the id that follows it.
	Class [1]string `json:"cls"`
	Sep   [1]string
}

type slot struct {
	ID   string
	Type int `json:"type_id"`
}

// specials returns the names of [CLS] and [SEP], and whether a pair is laid out as BERT's.
func (p *template) specials() (class, sep string, ok bool) {
	if p.Type == "BertProcessing" {
		return p.Class[0], p.Sep[0], true
	}
	if p.Type != "TemplateProcessing" || len(p.Pair) != 5 {
		return "", "", false
	}
	first, second := p.Pair[0].SpecialToken, p.Pair[2].SpecialToken
	return first.ID, second.ID, first.Type == 0 && second.Type == 0 && p.Pair[4].SpecialToken == slot{second.ID, 1} &&
		p.Pair[1].Sequence == slot{"A", 0} && p.Pair[3].Sequence == slot{"B", 1}
}

// New reads a tokenizer.json, and refuses by name what is not BERT's.
func New(data []byte) (*Tokenizer, error) {
	var f file
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &f); err != nil {
		return nil, malformed(err)
	}
	class, sep, paired := f.Template.specials()
	switch {
	case f.Model.Type != "WordPiece" && (f.Model.Type != "" || f.Model.LongestWord == 0): // early files name no type
		return nil, unsupported("tokenizer model %.64q", f.Model.Type)
	case f.Normalizer.Type != "BertNormalizer":
		return nil, unsupported("normalizer %.64q", f.Normalizer.Type)
	case f.Splitter.Type != "BertPreTokenizer":
		return nil, unsupported("pre-tokenizer %.64q", f.Splitter.Type)
	case !paired:
		return nil, unsupported("a post-processor (%.64q) whose pairs are not [CLS] A [SEP] B [SEP]", f.Template.Type)
	case f.Model.LongestWord < 1 || f.Model.LongestWord > maxWord:
		return nil, fmt.Errorf("max_input_chars_per_word is %d, and must be from 1 to %d", f.Model.LongestWord, maxWord)
	}
	n := f.Normalizer
	t := &Tokenizer{
		normalizer:    normalizer{clean: n.Clean, ideographs: n.Ideographs, stripAccents: n.Lowercase, lowercase: n.Lowercase},
		continuations: map[string]int32{}, longestWord: f.Model.LongestWord,
	}
	if n.StripAccents != nil {
		t.stripAccents = *n.StripAccents
	}
	if err := t.setVocabulary(&f, class, sep); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tokenizer) setVocabulary(f *file, class, sep string) error {
	if err := json.Unmarshal(f.Model.Vocabulary, &t.starts); err != nil {
		return malformed(err)
	}
	special := map[int32]bool{}
	for _, s := range []struct {
		name  string
		token *int32
	}{{f.Model.Unknown, &t.unknown}, {class, &t.class}, {sep, &t.sep}} {
		token, ok := t.starts[s.name]
		if !ok {
			return malformed(fmt.Errorf("its vocabulary lacks %.64q", s.name))
		}
		*s.token, special[token] = token, true
	}
	for _, added := range f.Added {
		if !added.Special {
			return unsupported("the added token %.64q", added.Content)
		}
		if token, ok := t.starts[added.Content]; ok {
			special[token] = true
		}
	}
	for piece, token := range t.starts {
		if token < 0 || token >= maxTokens {
			return malformed(errors.New("a token's id is negative, or above two million"))
		}
		t.size, t.longestPiece = max(t.size, int(token)+1), max(t.longestPiece, len(piece))
		if special[token] {
			delete(t.starts, piece)
		} else if rest, ok := strings.CutPrefix(piece, f.Model.Prefix); ok {
			t.continuations[rest] = token
		}
	}
	return nil
}

func malformed(cause error) error {
	return fmt.Errorf("tokenizer.json is malformed (%w); download it again", cause)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf(format+" is not supported; use a model with BERT's WordPiece tokenizer", args...)
}
