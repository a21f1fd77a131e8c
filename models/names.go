package models

import (
	"maps"
	"strings"
)

// What transformers calls the parts that GGUF, and so each family's file, names by the keys.
var (
	rotaryNames = map[string]string{
		"token_embd": "embed_tokens", "output_norm": "norm", "blk": "layers",
		"attn_norm": "input_layernorm", "ffn_norm": "post_attention_layernorm",
		"attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj", "attn_v": "self_attn.v_proj",
		"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm", "attn_output": "self_attn.o_proj",
		"ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
	}
	gpt2Names = map[string]string{
		"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f", "blk": "h",
		"attn_norm": "ln_1", "attn_qkv": "attn.c_attn", "attn_output": "attn.c_proj",
		"ffn_norm": "ln_2", "ffn_up": "mlp.c_fc", "ffn_down": "mlp.c_proj",
	}
)

// adoptNames sets how the tensors of a safetensors checkpoint are found and laid out.
func (c *Checkpoint) adoptNames() {
	names, prefix := rotaryNames, "model."
	if c.config.Family == "gpt2" {
		names, prefix = gpt2Names, "transformer."
	}
	// A model that was saved without its head, as GPT-2 was published, has no prefix.
	if c.tensors[names["token_embd"]+".weight"] != nil {
		prefix = ""
	}
	c.spell = func(name string) string {
		if name == headName {
			return "lm_head.weight"
		}
		parts := strings.Split(name, ".")
		for i, part := range parts {
			if spelled, ok := names[part]; ok {
				parts[i] = spelled
			}
		}
		return prefix + strings.Join(parts, ".")
	}

	// Older versions of transformers saved masks and frequencies, which follow from the settings.
	maps.DeleteFunc(c.tensors, func(name string, _ *tensor) bool {
		return strings.HasSuffix(name, ".attn.bias") || strings.HasSuffix(name, ".attn.masked_bias") ||
			strings.HasSuffix(name, "rotary_emb.inv_freq")
	})
	if c.config.Family == "gpt2" {
		for name, t := range c.tensors {
			t.transposed = len(t.shape) == 2 && strings.HasPrefix(name, prefix+"h.")
		}
	}
}
