package models

import "github.com/divkv/divkv/kernels"

// qwen3Layer is Llama's, with each query head and key head normalised before it is rotated.
type qwen3Layer struct {
	*llamaLayer
	queryNorm, keyNorm   kernels.Norm
	queryWidth, keyWidth int
}

func (l *qwen3Layer) project(b kernels.Operations, s *scratch) {
	l.llamaLayer.project(b, s)
	queries, keys := s.qkv.Columns(0, l.queryWidth), s.qkv.Columns(l.queryWidth, l.keyWidth)
	b.Norm(queries, queries, l.queryNorm)
	b.Norm(keys, keys, l.keyNorm)
}

func loadQwen3(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return &qwen3Layer{
			llamaLayer: loadLlamaLayer(l, block, biases{qkv: l.attentionBias, out: l.attentionBias}),
			queryNorm:  l.rmsNorm(block+"attn_q_norm", l.HeadDim),
			keyNorm:    l.rmsNorm(block+"attn_k_norm", l.HeadDim),
			queryWidth: l.queryWidth(),
			keyWidth:   l.keyWidth(),
		}
	})
}
