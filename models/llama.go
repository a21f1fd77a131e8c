package models

import "github.com/divkv/divkv/kernels"

// llamaLayer is a pre-norm block with grouped-query attention and a SwiGLU feed-forward network.
type llamaLayer struct {
	attentionNorm, ffnNorm kernels.Norm
	qkv                    []kernels.Weight
	out, gate, up, down    kernels.Weight
}

func (l *llamaLayer) project(b kernels.Operations, s *scratch) {
	b.Norm(s.normed, s.x, l.attentionNorm)
	b.MatMul(s.qkv, s.normed, l.qkv)
}

func (l *llamaLayer) finish(b kernels.Operations, s *scratch) {
	b.MatMulAdd(s.x, s.attended, l.out)

	b.Norm(s.normed, s.x, l.ffnNorm)
	b.GatedMatMul(s.hidden, s.normed, l.gate, l.up, kernels.SiLU)
	b.MatMulAdd(s.x, s.hidden, l.down)
}

func loadLlama(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return loadLlamaLayer(l, block, biases{qkv: l.attentionBias, out: l.attentionBias, ffn: l.ffnBias})
	})
}

// biases says which matrices of a llamaLayer have one.
type biases struct{ qkv, out, ffn bool }

func loadLlamaLayer(l *loader, block string, has biases) *llamaLayer {
	return &llamaLayer{
		attentionNorm: l.rmsNorm(block+"attn_norm", l.Dim),
		qkv: []kernels.Weight{
			l.linear(block+"attn_q", l.queryWidth(), l.Dim, has.qkv),
			l.linear(block+"attn_k", l.keyWidth(), l.Dim, has.qkv),
			l.linear(block+"attn_v", l.keyWidth(), l.Dim, has.qkv),
		},
		out:     l.linear(block+"attn_output", l.Dim, l.queryWidth(), has.out),
		ffnNorm: l.rmsNorm(block+"ffn_norm", l.Dim),
		gate:    l.linear(block+"ffn_gate", l.FFN, l.Dim, has.ffn),
		up:      l.linear(block+"ffn_up", l.FFN, l.Dim, has.ffn),
		down:    l.linear(block+"ffn_down", l.Dim, l.FFN, has.ffn),
	}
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
