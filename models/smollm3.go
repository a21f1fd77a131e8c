package models

// smolLM3 is Llama with no rotation in every fourth layer.
var smolLM3 = &family{
	name: "smollm3", fromJSON: smolLM3FromJSON, fromGGUF: smolLM3FromGGUF, paired: true, names: llamaNames, load: loadLlama,
}

func smolLM3FromJSON(c *Config, s *settings) {
	s.assume(object{"num_key_value_heads": 4, "rope_theta": 2e6, "tie_word_embeddings": true, "no_rope_layer_interval": 4})
	llamaFromJSON(c, s)
	// Despite its name, the list has 1 for a layer that rotates.
	var marks []bool
	for _, mark := range s.numbers("no_rope_layers") {
		marks = append(marks, mark != 0)
	}
	rotates := c.listed(s, "no_rope_layers", marks, allButEvery(s.size("no_rope_layer_interval")))
	c.rotateOnly(rotates)
	if s.flag("use_sliding_window", false) {
		c.slide(s, s.size("sliding_window"), c.slidingLayers(s, func(layer int) bool { return !rotates(layer) }))
	}
}

func smolLM3FromGGUF(c *Config, s *settings) {
	llamaFromGGUF(c, s)
	const key = "attention.rope_pattern"
	c.rotateOnly(c.listed(s, key, s.flags(key), allButEvery(4)))
}
