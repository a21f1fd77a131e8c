package models

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"sync"

	"github.com/divkv/divkv/tokenizer"
)

// Tokenizer returns the model's tokenizer, which is built on the first call.
func (c *Checkpoint) Tokenizer() (*tokenizer.Tokenizer, error) { return c.tokenizer() }

// OpenTokenizer reads only the tokenizer of a checkpoint folder or a GGUF file. It needs no weights.
func OpenTokenizer(path string) (*tokenizer.Tokenizer, error) {
	c := newCheckpoint(path)
	c.config.Vocabulary = math.MaxInt32
	if err := errors.Join(c.read(c.openFolderTokenizer, func() error { return c.readGGUF(c.readGGUFTokenizer) }), c.Close()); err != nil {
		return nil, err
	}
	return c.Tokenizer()
}

func (c *Checkpoint) openFolderTokenizer() error {
	if err := c.readTokenizerConfig(); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	c.setTokenizer(c.readTokenizer)
	return nil
}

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
		amendments := c.amendments
		amendments.Omit = c.hasNoUseFor
		t, err = tokenizer.NewAmended(data, amendments)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return t, nil
}

// hasNoUseFor reports whether a control token has no row in the model and no place in its template,
// as the image token of a Gemma 3 that reads only text.
func (c *Checkpoint) hasNoUseFor(token tokenizer.AddedToken) bool {
	return token.Special && int(token.ID) >= c.config.Vocabulary && !strings.Contains(c.template.Source, token.Text)
}

var errNoTokenizer = errors.New("it has no " + tokenizerFile + "; save the model's tokenizer beside it with transformers")
