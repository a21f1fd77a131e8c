package models

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/divkv/divkv/models/internal/gguf"
)

func (c *Checkpoint) openGGUF() error {
	f, err := c.mapFile(c.name)
	if err != nil {
		return err
	}
	var file *gguf.File
	if err := f.Guard(func() (err error) {
		file, err = gguf.Parse(f.Data)
		if errors.Is(err, gguf.ErrFormat) {
			return fmt.Errorf("%s: %w; give one, or a checkpoint folder", c.name, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w; download it again", c.name, err)
		}
		return nil
	}); err != nil {
		return err
	}
	f.Release(f.Data)
	for _, t := range file.Tensors {
		c.tensors[t.Name] = &tensor{dtype: t.Type, typeName: t.TypeName, shape: t.Shape, data: t.Data, file: f}
	}

	m := &metadata{values: file.Metadata}
	for _, read := range []func(*metadata) error{c.readGGUFConfig, c.readGGUFRope, c.readGGUFTokenizer} {
		err := read(m)
		if m.err != nil {
			err = m.err
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// metadata is a GGUF file's settings, and the first that had the wrong type.
type metadata struct {
	values map[string]any
	err    error
}

func setting[T any](m *metadata, key string, absent T) T {
	value, ok := m.values[key]
	if !ok {
		return absent
	}
	typed, ok := value.(T)
	if !ok && m.err == nil {
		m.err = unsupported("the type of value in %s", key)
	}
	return typed
}

func (c *Checkpoint) readGGUFConfig(m *metadata) error {
	if setting(m, "split.count", int64(1)) > 1 {
		return errSplit
	}
	family := setting(m, "general.architecture", "")
	if err := checkFamily(family); err != nil {
		return err
	}
	if kind := setting(m, "general.type", "model"); kind != "model" {
		return unsupported("a file of type %.64q", kind)
	}
	size := func(key string) int { return int(setting(m, family+"."+key, int64(0))) }
	k := &c.config
	*k = Config{
		Family: family, Layers: size("block_count"), Dim: size("embedding_length"), FFN: size("feed_forward_length"),
		Heads: size("attention.head_count"), KVHeads: size("attention.head_count_kv"), HeadDim: size("attention.key_length"),
		Vocabulary:        len(setting(m, "tokenizer.ggml.tokens", []string(nil))),
		Window:            size("context_length"),
		AbsolutePositions: family == "gpt2",
		epsilon:           float32(setting(m, family+".attention.layer_norm_rms_epsilon", setting(m, family+".attention.layer_norm_epsilon", 0.0))),
		// The format has no setting for these three: the tensors that are there decide.
		tied:          true,
		attentionBias: c.tensors["blk.0.attn_q.bias"] != nil,
		ffnBias:       c.tensors["blk.0.ffn_up.bias"] != nil,
	}
	if err := k.complete(); err != nil {
		return err
	}
	switch {
	case size("expert_count") != 0:
		return unsupported("a mixture of experts")
	case size("attention.sliding_window") != 0:
		return unsupported("a sliding window")
	case !setting(m, family+".attention.causal", true), size("pooling_type") != 0:
		return unsupported("an embedding model")
	case setting(m, family+".attention.scale", 0.0) != 0:
		return unsupported("attention.scale")
	case !slices.Contains([]int{0, k.HeadDim}, size("attention.value_length")):
		return unsupported("a value head of another size than the key's")
	case !slices.Contains([]int{0, k.HeadDim}, size("rope.dimension_count")):
		return unsupported("RoPE on part of a head (rope.dimension_count)")
	}
	return nil
}

func (c *Checkpoint) readGGUFRope(m *metadata) error {
	k := &c.config
	if k.AbsolutePositions {
		return nil
	}
	// A factor with no type means linear scaling.
	kind := "none"
	if factor := setting(m, k.Family+".rope.scaling.factor", setting(m, k.Family+".rope.scale_linear", 0.0)); factor != 0 && factor != 1 {
		kind = "linear"
	}
	if kind = setting(m, k.Family+".rope.scaling.type", kind); kind != "none" {
		return unsupported("RoPE type %.64q", kind)
	}
	if err := k.setRope(setting(m, k.Family+".rope.freq_base", 10000.0)); err != nil {
		return err
	}
	if k.Family == "llama" {
		for name, t := range c.tensors {
			if strings.Contains(name, ".attn_q.") || strings.Contains(name, ".attn_k.") {
				t.pairedHead = k.HeadDim
			}
		}
	}

	// Llama 3's scaling is stored as a divisor for each frequency.
	const name = "rope_freqs.weight"
	t := c.tensors[name]
	if t == nil {
		return nil
	}
	delete(c.tensors, name)
	damaged := fmt.Errorf("tensor %q is not %d positive numbers; download the model again", name, len(k.frequencies))
	if t.dtype == 0 || !slices.Equal(t.shape, []uint64{uint64(len(k.frequencies))}) {
		return damaged
	}
	divisors, err := t.vector()
	if err != nil {
		return err
	}
	for i, divisor := range divisors {
		if k.frequencies[i] /= divisor; !(k.frequencies[i] > 0 && k.frequencies[i] <= math.MaxFloat32) {
			return damaged
		}
	}
	return nil
}
