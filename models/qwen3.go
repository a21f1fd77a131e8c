package models

import (
	"cmp"

	"github.com/divkv/divkv/kernels"
)

// qwen3 is Llama with each query head and key head normalised before it is rotated.
var qwen3 = &family{name: "qwen3", fromJSON: qwen3FromJSON, fromGGUF: llamaFromGGUF, names: llamaNames, load: loadQwen3}

func qwen3FromJSON(c *Config, s *settings) {
	s.values["head_dim"] = cmp.Or(s.size("head_dim"), 128)
	qwen2FromJSON(c, s)
}

type qwen3Layer struct {
	*llamaLayer
	keyNorms
}

func (l *qwen3Layer) project(b kernels.Operations, s *scratch) {
	l.llamaLayer.project(b, s)
	l.normalise(b, s.qkv)
}

func loadQwen3(l *loader) network {
	return loadRotary(l, func(block string) layer { return loadQwen3Layer(l, block) })
}

func loadQwen3Layer(l *loader, block string) *qwen3Layer {
	has := biases{qkv: l.attentionBias, out: l.attentionBias}
	return &qwen3Layer{loadLlamaLayer(l, block, has), loadKeyNorms(l, block, l.HeadDim, l.HeadDim)}
}

// keyNorms normalises a layer's queries and keys.
type keyNorms struct {
	query, key           kernels.Norm
	queryWidth, keyWidth int
}

// loadKeyNorms takes how many elements of the queries, and of the keys, are normalised together.
func loadKeyNorms(l *loader, block string, query, key int) keyNorms {
	return keyNorms{l.rmsNorm(block+"attn_q_norm", query), l.rmsNorm(block+"attn_k_norm", key), l.queryWidth(), l.keyWidth()}
}

func (n *keyNorms) normalise(b kernels.Operations, qkv kernels.Matrix) {
	queries, keys := qkv.Columns(0, n.queryWidth), qkv.Columns(n.queryWidth, n.keyWidth)
	b.Norm(queries, queries, n.query)
	b.Norm(keys, keys, n.key)
}
