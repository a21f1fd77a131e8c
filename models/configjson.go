package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
)

// tokenIDs reads one id or a list of them.
type tokenIDs []int32

func (ids *tokenIDs) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]int32)(ids))
}

// pythonFloats matches a string, or a number that Python writes and JSON does not have.
var pythonFloats = regexp.MustCompile(`"(?:\\.|[^"\\])*"|-?Infinity|NaN`)

// quotePythonFloats makes strings of those numbers, so that they are refused only in a setting that
// is read. Transformers has written Infinity as a limit of recurrent layers, even in models without any.
func quotePythonFloats(text string) string {
	if !strings.Contains(text, "Infinity") && !strings.Contains(text, "NaN") {
		return text
	}
	return pythonFloats.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return `"` + match + `"`
	})
}

func parseJSON(data []byte, into any) error {
	text, err := textfile.Decode("its text", bytes.NewReader(data))
	if err != nil {
		return err
	}
	err = json.Unmarshal([]byte(quotePythonFloats(text)), into)
	var wrong *json.UnmarshalTypeError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &wrong) && wrong.Field != "":
		return fmt.Errorf("%.64s cannot be a JSON %.32s; correct it or download it again", wrong.Field, wrong.Value)
	}
	return fmt.Errorf("it is not a JSON object (%w); correct it or download it again", err)
}

// parseConfig returns what config.json says, and the end-of-text ids that it names. A family reads
// the keys that its class in transformers does, with the same defaults; like that, it passes over others.
func parseConfig(data []byte) (Config, []int32, error) {
	var head struct {
		Type         string    `json:"model_type"`
		Classes      []string  `json:"architectures"`
		EOS          tokenIDs  `json:"eos_token_id"`
		Quantization *struct{} `json:"quantization_config"`
	}
	var values object
	for _, into := range []any{&head, &values} {
		if err := parseJSON(data, into); err != nil {
			return Config{}, nil, err
		}
	}
	if head.Type == "" {
		return Config{}, nil, errors.New("it has no model_type; use a checkpoint that transformers wrote")
	}
	s := newSettings(values, "")
	if text := s.object("text_config"); len(text.values) > 0 {
		s = text // the language model of a multimodal checkpoint
	}
	experts := max(s.size("num_local_experts"), s.size("num_experts"), s.size("n_routed_experts"))
	f, err := findFamily(head.Type, experts, s.texts("layer_types"))
	if err != nil {
		return Config{}, nil, err
	}
	for _, class := range head.Classes {
		ends := func(suffix string) bool { return strings.HasSuffix(class, suffix) }
		if !ends("ForCausalLM") && !ends("ForConditionalGeneration") && !ends("Model") {
			return Config{}, nil, unsupported("architecture %.64q, which does not generate text,", class)
		}
	}
	if head.Quantization != nil {
		return Config{}, nil, errors.New("quantization_config is not supported; use the unquantised model or a GGUF file")
	}
	if !s.flag("is_causal", true) {
		s.refuse("attention that is not causal (is_causal)")
	}
	s.forbid("per_layer_config", "rope_interleaved")
	c := newConfig(f)
	f.fromJSON(&c, s)
	c.checkLayerTypes(s)
	return c, head.EOS, *s.err
}

// readSizesJSON reads the keys that Llama shares with its descendants, but for its rotation.
func (c *Config) readSizesJSON(s *settings) {
	c.Layers, c.Dim, c.FFN = s.size("num_hidden_layers"), s.size("hidden_size"), s.size("intermediate_size")
	c.Heads, c.KVHeads, c.HeadDim = s.size("num_attention_heads"), s.size("num_key_value_heads"), s.size("head_dim")
	c.Vocabulary, c.Window = s.size("vocab_size"), s.size("max_position_embeddings")
	c.epsilon, c.tied = float32(s.number("rms_norm_eps", 1e-6)), s.flag("tie_word_embeddings", false)
	c.attentionBias, c.ffnBias = s.flag("attention_bias", false), s.flag("mlp_bias", false)
}

// requireActivation refuses any but the named ones, of which the first is the default.
func requireActivation(s *settings, key string, names ...string) {
	if name := s.text(key, names[0]); !slices.Contains(names, name) {
		s.refuse("activation %.64q", name)
	}
}

// The names of the activations that the kernels have.
var (
	siluNames     = []string{"silu", "swish"}
	tanhGELUNames = []string{"gelu_new", "gelu_pytorch_tanh", "gelu_fast"}
)

// ropeParameters returns the object that describes the rotation, under its older or its newer name.
func ropeParameters(s *settings) *settings {
	if old := s.object("rope_scaling"); len(old.values) > 0 {
		return old
	}
	return s.object("rope_parameters")
}

// readRopeJSON reads a rotation's parameters p. Some of them may stand among the model's settings s.
func readRopeJSON(s, p *settings, base float64) rope {
	r := rope{
		kind: cmp.Or(p.text("rope_type", p.text("type", "")), "default"), base: p.number("rope_theta", base),
		share:    p.number("partial_rotary_factor", s.number("partial_rotary_factor", 1)),
		factor:   p.number("factor", 0),
		original: cmp.Or(s.size("original_max_position_embeddings"), p.size("original_max_position_embeddings")),
	}
	switch r.kind {
	case "llama3":
		r.slow, r.fast = p.number("low_freq_factor", 0), p.number("high_freq_factor", 0)
		return r
	case "yarn":
		r.slow, r.fast, r.exact = p.number("beta_slow", 0), p.number("beta_fast", 0), !p.flag("truncate", true)
		if over, under := p.number("mscale", 0), p.number("mscale_all_dim", 0); over != 0 && under != 0 {
			r.magnitude = yarnMagnitude(r.factor, over) / yarnMagnitude(r.factor, under)
		}
	case "longrope":
		r.short, r.long = p.numbers("short_factor"), p.numbers("long_factor")
	default:
		return r
	}
	r.magnitude = p.number("attention_factor", r.magnitude)
	// Engines disagree on what the other keys of these two kinds mean.
	p.ignore("finetuned")
	p.forbidUnread()
	return r
}

// wholeRope is readRopeJSON for a family that turns all of each head.
func wholeRope(s, p *settings, base float64) rope {
	r := readRopeJSON(s, p, base)
	if r.share != 1 {
		s.refuse("partial_rotary_factor in this family")
	}
	return r
}

const slidingType = "sliding_attention"

// slidingLayers returns the layers that layer_types has slide, or those of absent if there is none.
func (c *Config) slidingLayers(s *settings, absent layerSet) layerSet {
	var marks []bool
	for _, kind := range s.texts("layer_types") {
		marks = append(marks, kind == slidingType)
	}
	return c.listed(s, "layer_types", marks, absent)
}

// checkLayerTypes refuses a type of layer that the family has not made.
func (c *Config) checkLayerTypes(s *settings) {
	for i, kind := range s.texts("layer_types") {
		switch {
		case kind == "full_attention" || kind == "attention" || i >= len(c.attention):
		case kind != slidingType:
			s.refuse("layer type %.64q", kind)
		case c.attention[i].window == 0 && s.size("sliding_window") < max(c.Window, c.LongWindow):
			s.refuse("layer type %q with no sliding window in use", kind)
		}
	}
}
