package models

// loadQwen2 loads Llama's layers with a bias on queries, keys and values, and on nothing else.
func loadQwen2(l *loader) network {
	return loadRotary(l, func(block string) layer {
		return loadLlamaLayer(l, block, biases{qkv: true})
	})
}
