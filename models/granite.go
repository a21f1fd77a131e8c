package models

import (
	"cmp"

	"github.com/divkv/divkv/kernels"
)

// granite is Llama with four multipliers: of the embedding, the attention scores, what a layer adds
// to the residual stream, and the logits.
var granite = &family{
	name: "granite", fromJSON: graniteFromJSON, fromGGUF: graniteFromGGUF, paired: true, names: llamaNames, load: loadGranite,
}

// granite4 is the same network, as transformers saves a hybrid that has only attention and no experts.
var granite4 = &family{
	name: "granite", fromJSON: granite4FromJSON, load: loadGranite,
	names: renamed(llamaNames, map[string]string{"ffn_up": "shared_mlp.input_linear", "ffn_down": "shared_mlp.output_linear"}),
}

func graniteFromJSON(c *Config, s *settings) {
	llamaFromJSON(c, s)
	c.scaleAttention(s.factor("attention_multiplier", 1))
	c.scales = scales{
		embedding: s.factor("embedding_multiplier", 1),
		residual:  s.factor("residual_multiplier", 1),
		logits:    1 / s.factor("logits_scaling", 1),
	}
}

func granite4FromJSON(c *Config, s *settings) {
	s.values["intermediate_size"] = cmp.Or(s.size("shared_intermediate_size"), 1024)
	graniteFromJSON(c, s)
	c.fusedGate = true
	if s.text("position_embedding_type", "") != "rope" {
		c.rotateOnly(noLayer)
	}
}

func graniteFromGGUF(c *Config, s *settings) {
	c.FFN = cmp.Or(s.size("expert_shared_feed_forward_length"), c.FFN)
	llamaFromGGUF(c, s)
	c.scaleAttention(s.factor("attention.scale", float64(c.plainScale())))
	c.scales = scales{
		embedding: s.factor("embedding_scale", 1),
		residual:  s.factor("residual_scale", 1),
		logits:    1 / s.factor("logit_scale", 1),
	}
	// llama.cpp keeps the switch for Granite's rotation under this name.
	if !s.flag("rope.scaling.finetuned", true) {
		c.rotateOnly(noLayer)
	}
	s.ignore("ssm.") // the sizes of the recurrent layers that it does not have
}

// graniteLayer is Llama's, but that it scales what it adds to the residual stream.
type graniteLayer struct {
	*llamaLayer
	residual float32
}

func (l *graniteLayer) finish(b kernels.Operations, s *scratch) {
	b.MatMul(s.normed, s.attended, l.out)
	b.Add(s.x, s.normed, l.residual)

	b.Norm(s.normed, s.x, l.ffnNorm)
	b.GatedMatMul(s.hidden, s.normed, l.gate, l.up, kernels.SiLU)
	b.MatMul(s.normed, s.hidden, l.down)
	b.Add(s.x, s.normed, l.residual)
}

func loadGranite(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return &graniteLayer{loadLlamaLayer(l, block, l.biases()), l.scales.residual}
	})
}
