package models

import "github.com/divkv/divkv/kernels"

// llama is Llama 2 and 3, TinyLlama and SmolLM2. The other rotary families say how they differ from it.
var llama = &family{name: "llama", fromJSON: llamaFromJSON, fromGGUF: llamaFromGGUF, paired: true, names: llamaNames, load: loadLlama}

var llamaNames = map[string]string{
	"token_embd": "embed_tokens", "output_norm": "norm", "blk": "layers",
	"attn_norm": "input_layernorm", "ffn_norm": "post_attention_layernorm",
	"attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj", "attn_v": "self_attn.v_proj",
	"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm", "attn_output": "self_attn.o_proj",
	"ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
}

func llamaFromJSON(c *Config, s *settings) {
	c.readSizesJSON(s)
	requireActivation(s, "hidden_act", siluNames...)
	c.attendAlike(s, wholeRope(s, ropeParameters(s), s.number("rope_theta", 1e4)))
}

func llamaFromGGUF(c *Config, s *settings) {
	r := c.readRopeGGUF(s, 1e4)
	if r.share != 0 && r.share != 1 {
		s.refuse("RoPE on part of a head (rope.dimension_count) in this family")
	}
	c.attendAlike(s, r)
}

// llamaLayer is a pre-norm block with grouped-query attention and a SwiGLU feed-forward network.
type llamaLayer struct {
	attentionNorm, ffnNorm kernels.Norm
	matrices
}

// matrices is the weights of a layer, without its norms.
type matrices struct {
	qkv, out, down []kernels.Weight // as MatMul takes them; out and down have one each
	gate, up       kernels.Weight
}

func (l *llamaLayer) project(b kernels.Operations, s *scratch) {
	b.Norm(s.normed, s.x, l.attentionNorm)
	b.MatMul(s.qkv, s.normed, l.qkv)
}

func (l *llamaLayer) finish(b kernels.Operations, s *scratch) {
	b.MatMulAdd(s.x, s.attended, l.out[0])

	b.Norm(s.normed, s.x, l.ffnNorm)
	b.GatedMatMul(s.hidden, s.normed, l.gate, l.up, kernels.SiLU)
	b.MatMulAdd(s.x, s.hidden, l.down[0])
}

func loadLlama(l *loader) network {
	return loadRotary(l, func(block string) layer { return loadLlamaLayer(l, block, l.biases()) })
}

// biases says which matrices of a layer have one.
type biases struct{ qkv, out, ffn bool }

func (c *Config) biases() biases {
	return biases{qkv: c.attentionBias, out: c.attentionBias, ffn: c.ffnBias}
}

func loadLlamaLayer(l *loader, block string, has biases) *llamaLayer {
	return &llamaLayer{
		attentionNorm: l.rmsNorm(block+"attn_norm", l.Dim),
		matrices:      loadMatrices(l, block, has),
		ffnNorm:       l.rmsNorm(block+"ffn_norm", l.Dim),
	}
}

func loadMatrices(l *loader, block string, has biases) (m matrices) {
	if l.fusedQKV {
		m.qkv = []kernels.Weight{l.linear(block+"attn_qkv", l.queryWidth()+2*l.keyWidth(), l.Dim, has.qkv)}
	} else {
		m.qkv = []kernels.Weight{
			l.linear(block+"attn_q", l.queryWidth(), l.Dim, has.qkv),
			l.linear(block+"attn_k", l.keyWidth(), l.Dim, has.qkv),
			l.linear(block+"attn_v", l.keyWidth(), l.Dim, has.qkv),
		}
	}
	m.out = []kernels.Weight{l.linear(block+"attn_output", l.Dim, l.queryWidth(), has.out)}
	if l.fusedGate {
		m.gate, m.up = l.halves(block+"ffn_up", l.FFN, l.Dim)
	} else {
		m.gate, m.up = l.linear(block+"ffn_gate", l.FFN, l.Dim, has.ffn), l.linear(block+"ffn_up", l.FFN, l.Dim, has.ffn)
	}
	m.down = []kernels.Weight{l.linear(block+"ffn_down", l.Dim, l.FFN, has.ffn)}
	return m
}

// loadRotary loads what Llama shares with its descendants: all but the layers.
func loadRotary(l *loader, loadLayer func(block string) layer) (n network) {
	n.tokens, n.head = l.embedding()
	for i := range l.Layers {
		n.layers = append(n.layers, loadLayer(block(i)))
	}
	n.norm = l.rmsNorm("output_norm", l.Dim)
	return n
}
