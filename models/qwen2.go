package models

// qwen2 is Llama with a bias on queries, keys and values, and on nothing else.
var qwen2 = &family{name: "qwen2", fromJSON: qwen2FromJSON, fromGGUF: llamaFromGGUF, names: llamaNames, load: loadQwen2}

func qwen2FromJSON(c *Config, s *settings) {
	s.assume(object{"sliding_window": 4096, "max_window_layers": 28})
	llamaFromJSON(c, s)
	if first := s.size("max_window_layers"); s.flag("use_sliding_window", false) {
		c.slide(s, s.size("sliding_window"), c.slidingLayers(s, func(layer int) bool { return layer >= first }))
	}
}

func loadQwen2(l *loader) network {
	return loadRotary(l, func(block string) layer { return loadLlamaLayer(l, block, biases{qkv: true}) })
}
