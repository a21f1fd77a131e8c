package models

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Config is the shape of a model.
type Config struct {
	Family                  string // "llama", "qwen2", "qwen3" or "gpt2"
	Layers, Dim, FFN        int
	Heads, KVHeads, HeadDim int
	Vocabulary              int // rows of the embedding, which may be more than the tokenizer has
	Window                  int // the positions that it was trained on
	// AbsolutePositions is true if positions are added to the embedding and keys are not rotated,
	// so that a token's keys and values hold at one position only.
	AbsolutePositions bool

	epsilon       float32
	frequencies   []float32 // radians per position, for each pair of a head's elements
	tied          bool      // the head may be the embedding
	attentionBias bool
	ffnBias       bool
}

// families builds each family's network, by its model_type, which is also its name in GGUF.
var families = map[string]func(*loader) network{
	"llama": loadLlama,
	"qwen2": loadQwen2,
	"qwen3": loadQwen3,
	"gpt2":  loadGPT2,
}

func checkFamily(name string) error {
	if families[name] == nil {
		return fmt.Errorf("architecture %.64q is not supported; use a model of one of %s", name, listKeys(families))
	}
	return nil
}

func listKeys[T any](m map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf(format+" is not supported; use another model", args...)
}

// AttentionScale returns what a query's product with a key is multiplied by.
func (c Config) AttentionScale() float32 {
	return float32(1 / math.Sqrt(float64(c.HeadDim)))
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
		{"head size", c.HeadDim, 1 << 10},
		{"vocabulary size", c.Vocabulary, 1 << 21},
		{"window", c.Window, 1 << 24}, // float32 counts positions exactly up to here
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
