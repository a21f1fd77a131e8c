package models

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"runtime/debug"
	"sync"

	"github.com/divkv/divkv/tokenizer"
)

// Tokenizer returns the model's tokenizer, which is built on the first call.
func (c *Checkpoint) Tokenizer() (*tokenizer.Tokenizer, error) { return c.tokenizer() }

// setTokenizer has build run when the tokenizer is first asked for.
func (c *Checkpoint) setTokenizer(build func() (*tokenizer.Tokenizer, error)) {
	c.tokenizer = sync.OnceValues(func() (*tokenizer.Tokenizer, error) {
		t, err := build()
		if err != nil {
			return nil, err
		}
		if t.Size() > c.config.Vocabulary {
			return nil, fmt.Errorf("%s: the tokenizer has %d tokens and the model only %d; use the tokenizer that it was published with",
				c.name, t.Size(), c.config.Vocabulary)
		}
		return t, nil
	})
}

func (c *Checkpoint) readTokenizer() (*tokenizer.Tokenizer, error) {
	data, err := c.readFile(tokenizerFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoTokenizer
	}
	var t *tokenizer.Tokenizer
	if err == nil {
		t, err = tokenizer.New(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return t, nil
}

var errNoTokenizer = errors.New("it has no " + tokenizerFile + "; save the model's tokenizer beside it with transformers")

// The values of tokenizer.ggml.token_type that are not plain text.
const (
	unknownToken = 2
	controlToken = 3
	addedToken   = 4
	paddingToken = 5
)

// largeVocabulary tokens leave megabytes of garbage.
const largeVocabulary = 1 << 15

func (c *Checkpoint) readGGUFTokenizer(m *metadata) error {
	const prefix = "tokenizer.ggml."
	switch kind := setting(m, prefix+"model", ""); kind {
	case "gpt2":
	case "llama":
		return unsupported("a SentencePiece tokenizer")
	default:
		return unsupported("tokenizer %.64q", kind)
	}
	v := tokenizer.Vocabulary{
		Tokens: setting(m, prefix+"tokens", []string(nil)),
		Merges: setting(m, prefix+"merges", []string(nil)),
		Pre:    setting(m, prefix+"pre", ""),
	}
	kinds := setting(m, prefix+"token_type", []int32(nil))
	if len(kinds) != len(v.Tokens) {
		return fmt.Errorf("it has %d tokens and types for %d; download it again", len(v.Tokens), len(kinds))
	}
	for id, kind := range kinds {
		switch kind {
		case unknownToken, controlToken, addedToken:
			v.Control = append(v.Control, int32(id))
		case paddingToken:
			v.Tokens[id] = ""
		}
	}
	for len(v.Tokens) > 0 && v.Tokens[len(v.Tokens)-1] == "" {
		v.Tokens = v.Tokens[:len(v.Tokens)-1]
	}

	token := func(key string) (id int32, name string) {
		if id := setting(m, prefix+key+"_token_id", int64(-1)); id >= 0 && id < int64(len(v.Tokens)) {
			return int32(id), v.Tokens[id]
		}
		return -1, ""
	}
	if err := c.readGGUFGeneration(m); err != nil {
		return err
	}
	c.template.Source = setting(m, "tokenizer.chat_template", "")
	_, c.template.BOS = token("bos")
	_, c.template.EOS = token("eos")
	c.setTokenizer(func() (*tokenizer.Tokenizer, error) {
		t, err := tokenizer.FromVocabulary(v)
		large := len(v.Tokens) >= largeVocabulary
		v = tokenizer.Vocabulary{}
		if large {
			// Half of the heap is now garbage. It goes back while the weights are still loading, and so
			// before memory is at its peak.
			debug.FreeOSMemory()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		return t, nil
	})
	return nil
}

const ggufTokenizer = "tokenizer.ggml."

// ggufTokenID returns the token with a role such as "eos", or -1.
func ggufTokenID(m *metadata, role string) int32 {
	id := setting(m, ggufTokenizer+role+"_token_id", int64(-1))
	return int32(min(max(id, -1), math.MaxInt32))
}
