package models

import (
	"maps"
	"slices"
	"strings"
)

const transformersHead = "lm_head.weight"

// renamed returns a family's names with some changed or added.
func renamed(names, changes map[string]string) map[string]string {
	names = maps.Clone(names)
	maps.Copy(names, changes)
	return names
}

// adoptNames sets how the tensors of a safetensors checkpoint are found and laid out.
func (c *Checkpoint) adoptNames() {
	f := c.config.family
	maps.DeleteFunc(c.tensors, func(name string, t *tensor) bool {
		// Older versions of transformers saved the frequencies, which follow from the settings.
		return strings.HasSuffix(name, "rotary_emb.inv_freq") || f.adopt != nil && !f.adopt(name, t)
	})

	// What comes before the names depends on the class that saved them: "model.", nothing in a model
	// without its head, as GPT-2 was published, and more inside a multimodal one.
	before := func(end string) string {
		for _, name := range slices.Sorted(maps.Keys(c.tensors)) {
			if prefix, ok := strings.CutSuffix(name, end); ok {
				return prefix
			}
		}
		return ""
	}
	prefix, headPrefix := before(f.names["token_embd"]+".weight"), before(transformersHead)
	c.spell = func(name string) string {
		if name == headName {
			return headPrefix + transformersHead
		}
		return prefix + f.spelled(name)
	}
}

// spelled returns what transformers calls a tensor that has a GGUF name, less its prefix.
func (f *family) spelled(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		if spelled, ok := f.names[part]; ok {
			parts[i] = spelled
		}
	}
	return strings.Join(parts, ".")
}
