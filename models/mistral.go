package models

// mistral is Llama with a sliding window. GGUF calls it llama, and drops the window.
var mistral = &family{name: "llama", fromJSON: mistralFromJSON, names: llamaNames, load: loadLlama}

func mistralFromJSON(c *Config, s *settings) {
	s.assume(object{"num_key_value_heads": 8, "sliding_window": 4096})
	llamaFromJSON(c, s)
	c.slide(s, s.size("sliding_window"), c.slidingLayers(s, everyLayer))
}
