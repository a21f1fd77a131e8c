package models

import (
	"fmt"
	"regexp"
)

// family is all that sets one kind of model apart.
type family struct {
	// name is the architecture's in GGUF, and is part of the fingerprint and the hash.
	name string
	// fromJSON and fromGGUF read a format's settings. Only a family that GGUF names has the second.
	fromJSON, fromGGUF func(*Config, *settings)
	// paired is true if GGUF interleaves the two halves of each query head and key head.
	paired bool
	// names holds what transformers calls the parts of the tensors' GGUF names.
	names map[string]string
	// adopt, if set, notes how a tensor of transformers' is stored, and reports whether it is of use.
	adopt func(name string, t *tensor) bool
	// mark is the norm of each layer whose gains make the fingerprint, if that is not attn_norm.
	mark string
	// load asks for the weights by their GGUF names.
	load func(*loader) network
}

// families is every family, by its model_type in config.json.
var families = map[string]*family{
	"gemma3":           gemma3,
	"gemma3_text":      gemma3,
	"gpt2":             gpt2,
	"granite":          granite,
	"granitemoehybrid": granite4,
	"llama":            llama,
	"ministral":        mistral,
	"mistral":          mistral,
	"olmo2":            olmo2,
	"phi3":             phi3,
	"qwen2":            qwen2,
	"qwen3":            qwen3,
	"smollm3":          smolLM3,
}

// Why two kinds of model can have no family.
const (
	recurrentReason = "it carries a recurrent state from token to token, which cannot be cut into spans that stand alone"
	expertsReason   = "it is a mixture of experts, and every token must pass through the same weights here"
)

// recurrent matches the names of architectures, and of layer types, that carry a state.
var recurrent = regexp.MustCompile(
	`amba|rwkv|lfm2|recurrent|xlstm|linear|^conv$|(falcon|nemotron).h|granitehybrid|qwen3_?(5|next)`)

// findFamily returns the family of an architecture that has so many experts, and layers of those types.
func findFamily(name string, experts int, layerTypes []string) (*family, error) {
	refuse := func(reason string) (*family, error) {
		return nil, fmt.Errorf("architecture %.64q is not supported: %s; use a dense model with attention in every layer", name, reason)
	}
	for _, kind := range append(layerTypes, name) {
		if recurrent.MatchString(kind) {
			return refuse(recurrentReason)
		}
	}
	if experts > 0 {
		return refuse(expertsReason)
	}
	if families[name] == nil {
		return nil, fmt.Errorf("architecture %.64q is not supported; use a model of one of %s", name, listKeys(families))
	}
	return families[name], nil
}
