package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// readGGUFConfig reads the settings that stand under the architecture's name. They all describe the
// network, so one that the family neither reads nor ignores is refused.
func (c *Checkpoint) readGGUFConfig(m *metadata) error {
	name := setting(m, "general.architecture", "")
	s := newSettings(object{}, name+".")
	for key, value := range m.values {
		if rest, ok := strings.CutPrefix(key, s.prefix); ok {
			s.values[rest] = value
		}
	}
	f, err := findFamily(name, s.size("expert_count"), nil)
	if err != nil {
		return err
	}
	if f.name != name {
		return unsupported("architecture %.64q in a GGUF file", name)
	}
	if kind := setting(m, "general.type", "model"); kind != "model" {
		return unsupported("a file of type %.64q", kind)
	}
	if err := c.takeRopeFactors(s); err != nil {
		return err
	}

	k := &c.config
	*k = newConfig(f)
	k.Layers, k.Dim, k.FFN = s.size("block_count"), s.size("embedding_length"), s.size("feed_forward_length")
	k.Heads, k.KVHeads, k.HeadDim = s.size("attention.head_count"), s.size("attention.head_count_kv"), s.size("attention.key_length")
	k.Vocabulary, k.Window = len(setting(m, "tokenizer.ggml.tokens", []string(nil))), s.size("context_length")
	k.epsilon = float32(s.number("attention.layer_norm_rms_epsilon", s.number("attention.layer_norm_epsilon", 0)))
	// The format has no setting for these three: the tensors that are there decide.
	k.tied, k.attentionBias, k.ffnBias = true, c.tensors["blk.0.attn_q.bias"] != nil, c.tensors["blk.0.ffn_up.bias"] != nil
	if !s.flag("attention.causal", true) || s.size("pooling_type") != 0 {
		s.refuse("an embedding model")
	}
	if s.fail(k.complete()); !slices.Contains([]int{0, k.HeadDim}, s.size("attention.value_length")) {
		s.refuse("a value head of another size than the key's")
	}
	if s.failed() {
		return *s.err
	}
	f.fromGGUF(k, s)
	// Old converters wrote the last two, which llama.cpp reads for none of these families.
	s.ignore("vocab_size", "rope.scaling.finetuned", "tensor_data_layout", "use_parallel_residual")
	s.forbidUnread()

	for name, t := range c.tensors {
		if f.paired && (strings.Contains(name, ".attn_q.") || strings.Contains(name, ".attn_k.")) {
			t.pairedHead = k.HeadDim
		}
	}
	return *s.err
}

// The tensors that hold a divisor for each of RoPE's frequencies: Llama 3's, and LongRoPE's.
const (
	ropeFactors      = "rope_freqs.weight"
	shortRopeFactors = "rope_factors_short.weight"
	longRopeFactors  = "rope_factors_long.weight"
)

// takeRopeFactors moves those tensors among the settings.
func (c *Checkpoint) takeRopeFactors(s *settings) error {
	for _, name := range []string{ropeFactors, shortRopeFactors, longRopeFactors} {
		t := c.tensors[name]
		if t == nil {
			continue
		}
		delete(c.tensors, name)
		if t.dtype == 0 || len(t.shape) != 1 || t.shape[0] > maxHeadDim {
			return fmt.Errorf("tensor %q is not a number for each frequency; download the model again", name)
		}
		values, err := t.vector()
		if err != nil {
			return err
		}
		divisors := make([]float64, len(values))
		for i, v := range values {
			divisors[i] = float64(v)
		}
		s.values[name] = divisors
	}
	return nil
}

// readRopeGGUF reads the rotation. base is the family's default.
func (c *Config) readRopeGGUF(s *settings, base float64) rope {
	r := rope{
		kind: s.text("rope.scaling.type", "linear"), base: s.number("rope.freq_base", base),
		share:    float64(s.size("rope.dimension_count")) / float64(c.HeadDim),
		factor:   cmp.Or(s.number("rope.scaling.factor", s.number("rope.scale_linear", 0)), 1),
		original: s.size("rope.scaling.original_context_length"),
	}
	switch {
	case s.values[longRopeFactors] != nil && r.factor == 1:
		r.kind, r.short, r.long = "longrope", s.numbers(shortRopeFactors), s.numbers(longRopeFactors)
		r.magnitude = s.number("rope.scaling.attn_factor", 1)
	case r.kind == "none", r.kind == "linear" && r.factor == 1:
		r.kind, r.short, r.magnitude = "default", s.numbers(ropeFactors), s.number("rope.scaling.attn_factor", 1)
	case r.kind == "yarn":
		r.slow, r.fast = s.number("rope.scaling.yarn_beta_slow", 0), s.number("rope.scaling.yarn_beta_fast", 0)
		r.exact = !s.flag("rope.scaling.yarn_truncate", true)
	}
	return r
}
