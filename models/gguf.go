package models

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/divkv/divkv/models/internal/gguf"
	"github.com/divkv/divkv/tokenizer"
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
	for _, key := range []string{"eos", "eot", "eom"} {
		id, _ := token(key)
		c.stop = append(c.stop, id)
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
