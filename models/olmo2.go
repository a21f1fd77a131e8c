package models

import "github.com/divkv/divkv/kernels"

// olmo2 normalises what each half of a layer gives, and not what it takes. It also normalises a
// token's queries, and its keys, over all their heads at once.
var olmo2 = &family{
	name: "olmo2", fromJSON: olmo2FromJSON, fromGGUF: llamaFromGGUF, mark: "post_attention_norm", load: loadOLMo2,
	names: renamed(llamaNames, postNormNames),
}

var postNormNames = map[string]string{"post_attention_norm": "post_attention_layernorm", "post_ffw_norm": "post_feedforward_layernorm"}

func olmo2FromJSON(c *Config, s *settings) {
	s.assume(object{"rms_norm_eps": 1e-5})
	llamaFromJSON(c, s)
}

type olmo2Layer struct {
	matrices
	keyNorms
	postNorms
}

func (l *olmo2Layer) project(b kernels.Operations, s *scratch) {
	b.MatMul(s.qkv, s.x, l.qkv)
	l.normalise(b, s.qkv)
}

func (l *olmo2Layer) finish(b kernels.Operations, s *scratch) {
	s.addNormed(b, s.attended, l.out, l.afterAttention)

	b.GatedMatMul(s.hidden, s.x, l.gate, l.up, kernels.SiLU)
	s.addNormed(b, s.hidden, l.down, l.afterFFN)
}

// postNorms normalises what the two halves of a layer give.
type postNorms struct{ afterAttention, afterFFN kernels.Norm }

func loadPostNorms(l *loader, block string) postNorms {
	return postNorms{l.rmsNorm(block+"post_attention_norm", l.Dim), l.rmsNorm(block+"post_ffw_norm", l.Dim)}
}

// addNormed adds the normalised product of x and a weight to the residual stream.
func (s *scratch) addNormed(b kernels.Operations, x kernels.Matrix, w []kernels.Weight, n kernels.Norm) {
	b.MatMul(s.normed, x, w)
	b.Norm(s.normed, s.normed, n)
	b.Add(s.x, s.normed, 1)
}

func loadOLMo2(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return &olmo2Layer{
			matrices:  loadMatrices(l, block, biases{qkv: l.attentionBias, out: l.attentionBias}),
			keyNorms:  loadKeyNorms(l, block, l.queryWidth(), l.keyWidth()),
			postNorms: loadPostNorms(l, block),
		}
	})
}
