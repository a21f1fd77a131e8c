package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
)

// configJSON is config.json. A size that it lacks is refused; other settings default as in transformers.
type configJSON struct {
	Vocabulary   int       `json:"vocab_size"`
	Tied         *bool     `json:"tie_word_embeddings"`
	EOS          tokenIDs  `json:"eos_token_id"`
	Quantization *struct{} `json:"quantization_config"`

	Layers        int      `json:"num_hidden_layers"`
	Dim           int      `json:"hidden_size"`
	FFN           int      `json:"intermediate_size"`
	Heads         int      `json:"num_attention_heads"`
	KVHeads       int      `json:"num_key_value_heads"`
	HeadDim       int      `json:"head_dim"`
	Window        int      `json:"max_position_embeddings"`
	Epsilon       float32  `json:"rms_norm_eps"`
	Activation    string   `json:"hidden_act"`
	AttentionBias bool     `json:"attention_bias"`
	FFNBias       bool     `json:"mlp_bias"`
	Sliding       bool     `json:"use_sliding_window"`
	LayerTypes    []string `json:"layer_types"`
	RopeBase      float64  `json:"rope_theta"`
	RopePart      float64  `json:"partial_rotary_factor"`
	RopeScaling   ropeJSON `json:"rope_scaling"`
	Rope          ropeJSON `json:"rope_parameters"`
	Interleaved   bool     `json:"rope_interleaved"`

	GPT2Layers     int     `json:"n_layer"`
	GPT2Dim        int     `json:"n_embd"`
	GPT2FFN        int     `json:"n_inner"`
	GPT2Heads      int     `json:"n_head"`
	GPT2Window     int     `json:"n_positions"`
	GPT2Epsilon    float32 `json:"layer_norm_epsilon"`
	GPT2Activation string  `json:"activation_function"`
	Scaled         bool    `json:"scale_attn_weights"`
	ScaledByLayer  bool    `json:"scale_attn_by_inverse_layer_idx"`
	CrossAttention bool    `json:"add_cross_attention"`
}

type ropeJSON struct {
	Kind    string  `json:"rope_type"`
	OldKind string  `json:"type"`
	Base    float64 `json:"rope_theta"`
	Part    float64 `json:"partial_rotary_factor"`
	llama3Scaling
}

// tokenIDs reads one id or a list of them.
type tokenIDs []int32

func (ids *tokenIDs) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]int32)(ids))
}

func parseJSON(data []byte, into any) error {
	text, err := textfile.Decode("its text", bytes.NewReader(data))
	if err != nil {
		return err
	}
	err = json.Unmarshal([]byte(text), into)
	var wrong *json.UnmarshalTypeError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &wrong) && wrong.Field != "":
		return fmt.Errorf("%.64s cannot be a JSON %.32s; correct it or download it again", wrong.Field, wrong.Value)
	}
	return fmt.Errorf("it is not a JSON object (%w); correct it or download it again", err)
}

// parseConfig returns what config.json says, and the end-of-text ids that it names.
func parseConfig(data []byte) (Config, []int32, error) {
	// Other architectures give the same keys other types, so the name is read first.
	var kind struct {
		Family  string   `json:"model_type"`
		Classes []string `json:"architectures"`
	}
	if err := parseJSON(data, &kind); err != nil {
		return Config{}, nil, err
	}
	if kind.Family == "" {
		return Config{}, nil, errors.New("it has no model_type; use a checkpoint that transformers wrote")
	}
	if err := checkFamily(kind.Family); err != nil {
		return Config{}, nil, err
	}
	for _, class := range kind.Classes {
		if !strings.HasSuffix(class, "ForCausalLM") && !strings.HasSuffix(class, "Model") {
			return Config{}, nil, unsupported("architecture %.64q, which does not generate text,", class)
		}
	}

	j := configJSON{
		Epsilon: 1e-6, Activation: "silu", RopeBase: 10000, RopePart: 1,
		GPT2Epsilon: 1e-5, GPT2Activation: "gelu_new", Scaled: true,
	}
	if err := parseJSON(data, &j); err != nil {
		return Config{}, nil, err
	}
	if j.Quantization != nil {
		return Config{}, nil, errors.New("quantization_config is not supported; use the unquantised model or a GGUF file")
	}
	c := Config{Family: kind.Family, Vocabulary: j.Vocabulary, tied: kind.Family == "gpt2"}
	if j.Tied != nil {
		c.tied = *j.Tied
	}
	read := j.readRotary
	if c.Family == "gpt2" {
		read = j.readGPT2
	}
	err := read(&c)
	return c, j.EOS, err
}

func (j *configJSON) readRotary(c *Config) error {
	c.Layers, c.Dim, c.FFN, c.Window = j.Layers, j.Dim, j.FFN, j.Window
	c.Heads, c.KVHeads, c.HeadDim = j.Heads, j.KVHeads, j.HeadDim
	c.epsilon, c.attentionBias, c.ffnBias = j.Epsilon, j.AttentionBias, j.FFNBias
	if c.Family == "qwen3" {
		c.HeadDim = cmp.Or(c.HeadDim, 128)
	}
	for _, kind := range j.LayerTypes {
		if kind != "full_attention" {
			return unsupported("layer type %.64q", kind)
		}
	}
	rope := cmp.Or(j.RopeScaling, j.Rope)
	kind := cmp.Or(rope.Kind, rope.OldKind, "default")
	switch {
	case j.Sliding:
		return unsupported("a sliding window (use_sliding_window)")
	case j.Activation != "silu" && j.Activation != "swish":
		return unsupported("activation %.64q", j.Activation)
	case kind != "default" && kind != "llama3":
		return unsupported("RoPE type %.64q", kind)
	case cmp.Or(rope.Part, j.RopePart) != 1:
		return unsupported("partial_rotary_factor")
	case j.Interleaved:
		return unsupported("rope_interleaved")
	}
	if err := c.complete(); err != nil {
		return err
	}
	if err := c.setRope(cmp.Or(rope.Base, j.RopeBase)); err != nil || kind == "default" {
		return err
	}
	rope.Window = cmp.Or(rope.Window, float32(c.Window))
	return rope.apply(c.frequencies)
}

func (j *configJSON) readGPT2(c *Config) error {
	c.Layers, c.Dim, c.FFN, c.Window = j.GPT2Layers, j.GPT2Dim, cmp.Or(j.GPT2FFN, 4*j.GPT2Dim), j.GPT2Window
	c.Heads, c.epsilon, c.AbsolutePositions = j.GPT2Heads, j.GPT2Epsilon, true
	switch {
	case !slices.Contains([]string{"gelu_new", "gelu_pytorch_tanh", "gelu_fast"}, j.GPT2Activation):
		return unsupported("activation %.64q", j.GPT2Activation)
	case !j.Scaled:
		return unsupported("unscaled attention (scale_attn_weights)")
	case j.ScaledByLayer:
		return unsupported("scale_attn_by_inverse_layer_idx")
	case j.CrossAttention:
		return unsupported("add_cross_attention")
	}
	return c.complete()
}
