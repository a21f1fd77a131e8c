package models

import (
	"cmp"
	"strings"

	"github.com/divkv/divkv/kernels"
)

// gpt2 adds a row of a table to each token for its position, and rotates nothing.
var gpt2 = &family{
	name: "gpt2", fromJSON: gpt2FromJSON, fromGGUF: finishGPT2, adopt: adoptGPT2, load: loadGPT2,
	names: map[string]string{
		"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f", "blk": "h",
		"attn_norm": "ln_1", "attn_qkv": "attn.c_attn", "attn_output": "attn.c_proj",
		"ffn_norm": "ln_2", "ffn_up": "mlp.c_fc", "ffn_down": "mlp.c_proj",
	},
}

func gpt2FromJSON(c *Config, s *settings) {
	c.Layers, c.Dim, c.Heads = s.size("n_layer"), s.size("n_embd"), s.size("n_head")
	c.FFN, c.Vocabulary, c.Window = cmp.Or(s.size("n_inner"), 4*c.Dim), s.size("vocab_size"), s.size("n_positions")
	c.epsilon, c.tied = float32(s.number("layer_norm_epsilon", 1e-5)), s.flag("tie_word_embeddings", true)
	requireActivation(s, "activation_function", tanhGELUNames...)
	if !s.flag("scale_attn_weights", true) {
		s.refuse("unscaled attention (scale_attn_weights)")
	}
	s.forbid("scale_attn_by_inverse_layer_idx", "add_cross_attention")
	finishGPT2(c, s)
}

func finishGPT2(c *Config, s *settings) {
	c.AbsolutePositions = true
	c.attendAlike(s, rope{})
}

// adoptGPT2 leaves out the masks that older versions of transformers saved.
func adoptGPT2(name string, t *tensor) bool {
	t.transposed = len(t.shape) == 2 && strings.Contains(name, ".c_")
	return !strings.HasSuffix(name, ".attn.bias") && !strings.HasSuffix(name, ".attn.masked_bias")
}

// gpt2Layer is a pre-norm block with layer normalisation, a bias on every matrix, and GELU.
type gpt2Layer struct {
	attentionNorm, ffnNorm kernels.Norm
	qkv, up                []kernels.Weight // one each
	out, down              kernels.Weight
}

func (l *gpt2Layer) project(b kernels.Operations, s *scratch) {
	b.Norm(s.normed, s.x, l.attentionNorm)
	b.MatMul(s.qkv, s.normed, l.qkv)
}

func (l *gpt2Layer) finish(b kernels.Operations, s *scratch) {
	b.MatMulAdd(s.x, s.attended, l.out)

	b.Norm(s.normed, s.x, l.ffnNorm)
	b.MatMul(s.hidden, s.normed, l.up)
	b.GELU(s.hidden)
	b.MatMulAdd(s.x, s.hidden, l.down)
}

func loadGPT2(l *loader) (n network) {
	n.tokens, n.head = l.embedding()
	n.positions = l.positions()
	for i := range l.Layers {
		block := block(i)
		n.layers = append(n.layers, &gpt2Layer{
			attentionNorm: l.layerNorm(block + "attn_norm"),
			qkv:           []kernels.Weight{l.linear(block+"attn_qkv", 3*l.Dim, l.Dim, true)},
			out:           l.linear(block+"attn_output", l.Dim, l.Dim, true),
			ffnNorm:       l.layerNorm(block + "ffn_norm"),
			up:            []kernels.Weight{l.linear(block+"ffn_up", l.FFN, l.Dim, true)},
			down:          l.linear(block+"ffn_down", l.Dim, l.FFN, true),
		})
	}
	n.norm = l.layerNorm("output_norm")
	return n
}
