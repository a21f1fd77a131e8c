package models

import (
	"cmp"
	"maps"
	"math"
	"strings"

	"github.com/divkv/divkv/kernels"
)

// gemma3 is the language model of Gemma 3. Most of its layers are local: they have a sliding window
// and a rotation of their own. Each half of a layer has a norm before it and after it.
var gemma3 = &family{
	name: "gemma3", fromJSON: gemma3FromJSON, fromGGUF: gemma3FromGGUF, adopt: adoptGemma3, load: loadGemma3,
	names: renamed(renamed(llamaNames, postNormNames), map[string]string{"ffn_norm": "pre_feedforward_layernorm"}),
}

func gemma3FromJSON(c *Config, s *settings) {
	// A multimodal checkpoint lists only what differs from these.
	s.assume(object{
		"num_hidden_layers": 26, "hidden_size": 2304, "intermediate_size": 9216, "vocab_size": 262208,
		"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131072,
		"tie_word_embeddings": true, "sliding_window": 4096,
	})
	c.readSizesJSON(s)
	requireActivation(s, "hidden_activation", tanhGELUNames...)
	s.forbid("attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention")

	byType := s.object("rope_parameters")
	global := byType.object("full_attention")
	maps.Copy(global.values, s.object("rope_scaling").values)
	local := wholeRope(s, byType.object(slidingType), s.number("rope_local_base_freq", 1e4))
	byType.forbidUnread()
	c.attendAlike(s, wholeRope(s, global, s.number("rope_theta", 1e6)))
	layers := c.slidingLayers(s, allButEvery(cmp.Or(s.size("sliding_window_pattern"), 6)))
	c.finishGemma3(s, local, s.size("sliding_window"), layers)
	c.scaleAttention(float32(1 / math.Sqrt(float64(s.factor("query_pre_attn_scalar", 256)))))
}

func gemma3FromGGUF(c *Config, s *settings) {
	llamaFromGGUF(c, s)
	const pattern = "attention.sliding_window_pattern"
	window, layers := s.size("attention.sliding_window"), layerSet(noLayer)
	if marks, ok := s.value(pattern).([]bool); window != 0 && ok {
		layers = c.listed(s, pattern, marks, noLayer)
	} else if window != 0 {
		layers = allButEvery(cmp.Or(s.size(pattern), 6))
	}
	c.finishGemma3(s, rope{kind: "default", base: s.number("rope.freq_base_swa", 1e4)}, window, layers)
	s.ignore("vision.", "mm.") // some files describe the half that reads images
	// The format does not keep the attention scale, which in the 27B model alone is not the plain one.
	if c.Layers == 62 {
		c.scaleAttention(float32(1 / math.Sqrt(float64(c.Dim)/float64(c.Heads))))
	}
}

// finishGemma3 scales the embedding, and gives the local layers their rotation and their window.
func (c *Config) finishGemma3(s *settings, r rope, window int, local layerSet) {
	c.scales.embedding = float32(math.Sqrt(float64(c.Dim)))
	c.slide(s, window, local)
	rotation := r.rotation(c, s)
	for i := range c.attention {
		if local(i) {
			c.attention[i].rotation = rotation
		}
	}
}

// adoptGemma3 leaves out the half of a multimodal checkpoint that reads images. Transformers stores
// each gain less 1.
func adoptGemma3(name string, t *tensor) bool {
	if strings.HasSuffix(name, "norm.weight") {
		t.offset = 1
	}
	return !strings.Contains(name, "vision_tower.") && !strings.Contains(name, "multi_modal_projector.")
}

type gemma3Layer struct {
	*qwen3Layer
	postNorms
}

func (l *gemma3Layer) finish(b kernels.Operations, s *scratch) {
	s.addNormed(b, s.attended, l.out, l.afterAttention)

	b.Norm(s.normed, s.x, l.ffnNorm)
	b.GatedMatMul(s.hidden, s.normed, l.gate, l.up, kernels.GELU)
	s.addNormed(b, s.hidden, l.down, l.afterFFN)
}

func loadGemma3(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return &gemma3Layer{loadQwen3Layer(l, block), loadPostNorms(l, block)}
	})
}
