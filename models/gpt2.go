package models

import "github.com/divkv/divkv/kernels"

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
