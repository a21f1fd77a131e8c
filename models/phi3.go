package models

// phi3 is Phi-3, Phi-3.5-mini and Phi-4: Llama with its matrices stored together, and with RoPE that
// may turn only part of each head.
var phi3 = &family{
	name: "phi3", fromJSON: phi3FromJSON, fromGGUF: phi3FromGGUF, load: loadPhi3,
	names: renamed(llamaNames, map[string]string{"attn_qkv": "self_attn.qkv_proj", "ffn_up": "mlp.gate_up_proj"}),
}

func phi3FromJSON(c *Config, s *settings) {
	s.assume(object{"rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})
	c.readSizesJSON(s)
	c.fusedQKV, c.fusedGate = true, true
	requireActivation(s, "hidden_act", siluNames...)
	p := ropeParameters(s)
	// The first checkpoints had other names for LongRoPE.
	if kind := p.text("rope_type", p.text("type", "")); kind == "su" || kind == "yarn" {
		p.values["rope_type"] = "longrope"
	}
	c.attendAlike(s, readRopeJSON(s, p, s.number("rope_theta", 1e4)))
	c.slide(s, s.size("sliding_window"), everyLayer)
}

func phi3FromGGUF(c *Config, s *settings) {
	c.fusedQKV, c.fusedGate = true, true
	c.attendAlike(s, c.readRopeGGUF(s, 1e4))
	c.slide(s, s.size("attention.sliding_window"), everyLayer)
}

func loadPhi3(l *loader) network {
	return loadRotary(l, func(block string) layer { return loadLlamaLayer(l, block, biases{}) })
}
