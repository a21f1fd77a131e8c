package models

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Config is the shape of a model.
type Config struct {
	Family                  string // the architecture's name in GGUF, such as "llama" or "granite"
	Layers, Dim, FFN        int
	Heads, KVHeads, HeadDim int
	Vocabulary              int // rows of the embedding, which may be more than the tokenizer has
	Window                  int // the positions that it was trained on
	// LongWindow is the Window that Checkpoint.Stretch can give a model with LongRoPE, or 0.
	LongWindow int
	// AbsolutePositions is true if positions are added to the embedding and keys are not rotated,
	// so that a token's keys and values hold at one position only.
	AbsolutePositions bool

	family    *family
	attention []attention // of each layer
	scales    scales
	epsilon   float32
	tied      bool // the head may be the embedding

	attentionBias, ffnBias bool
	// A fused matrix holds the queries', keys' and values' rows, or the gate's and then ffn_up's own.
	fusedQKV, fusedGate bool
}

// scales multiply the embedding, what a layer adds to the residual stream, and the logits.
type scales struct{ embedding, residual, logits float32 }

var unscaled = scales{1, 1, 1}

const (
	maxHeadDim = 1 << 10
	maxWindow  = 1 << 24 // float32 counts positions exactly up to here
)

func newConfig(f *family) Config { return Config{Family: f.name, family: f, scales: unscaled} }

// describe writes the settings that affect the logits. The first line is all for a model whose
// layers attend alike and plainly; stored hashes depend on its exact form.
func (c *Config) describe(w io.Writer) {
	var first []float32
	if r := c.attention[0].rotation; r != nil {
		first = r.frequencies
	}
	fmt.Fprintln(w, c.Family, c.Layers, c.Dim, c.FFN, c.Heads, c.KVHeads, c.HeadDim, c.Vocabulary, c.Window, c.epsilon, first)
	if c.scales != unscaled {
		fmt.Fprintln(w, c.scales)
	}
	for i, a := range c.attention {
		r := cmp.Or(a.rotation, &rotation{magnitude: 1})
		if a.scale != c.plainScale() || a.window != 0 || r.magnitude != 1 || !slices.Equal(r.frequencies, first) {
			fmt.Fprintln(w, i, a.scale, a.window, r.magnitude, r.frequencies)
		}
	}
}

func listKeys[T any](m map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf(format+" is not supported; use another model", args...)
}

// complete fills in the sizes that a file may leave out, and checks them all.
func (c *Config) complete() error {
	if c.KVHeads == 0 {
		c.KVHeads = c.Heads
	}
	if c.HeadDim == 0 && c.Heads > 0 {
		c.HeadDim = c.Dim / c.Heads
	}
	for _, size := range []struct {
		name         string
		value, limit int
	}{
		{"number of layers", c.Layers, 1 << 10},
		{"hidden size", c.Dim, 1 << 16},
		{"feed-forward size", c.FFN, 1 << 20},
		{"number of attention heads", c.Heads, 1 << 10},
		{"number of KV heads", c.KVHeads, c.Heads},
		{"head size", c.HeadDim, maxHeadDim},
		{"vocabulary size", c.Vocabulary, 1 << 21},
		{"window", c.Window, maxWindow},
	} {
		if size.value < 1 || size.value > size.limit {
			return fmt.Errorf("the %s is %d, and must be from 1 to %d", size.name, size.value, size.limit)
		}
	}
	switch {
	case c.Heads%c.KVHeads != 0:
		return fmt.Errorf("%d attention heads cannot share %d KV heads evenly", c.Heads, c.KVHeads)
	case c.HeadDim%2 != 0:
		return unsupported("the odd head size %d", c.HeadDim)
	case c.AbsolutePositions && (c.Heads*c.HeadDim != c.Dim || c.KVHeads != c.Heads):
		return fmt.Errorf("%d attention heads do not divide the hidden size %d", c.Heads, c.Dim)
	case !(c.epsilon > 0 && c.epsilon < 1):
		return fmt.Errorf("the norm's epsilon is %g, and must be between 0 and 1", c.epsilon)
	}
	return nil
}

func (c *Config) queryWidth() int { return c.Heads * c.HeadDim }
func (c *Config) keyWidth() int   { return c.KVHeads * c.HeadDim }
