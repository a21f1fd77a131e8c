package models

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// variant is what transformers makes of a fixture's weights under other settings.
type variant struct {
	Model    string
	Changes  object // null drops a key
	Logprobs []float64
}

func variants(t *testing.T) (all map[string]variant) {
	readJSON(t, fixtures+"variants.json", &all)
	require.NotEmpty(t, all)
	return all
}

// changed opens a fixture with changes to its config.json, where nil drops a key.
func changed(t *testing.T, name string, changes object) *Checkpoint {
	dir := clone(t, name)
	var values object
	readJSON(t, filepath.Join(dir, configFile), &values)
	for key, value := range changes {
		if values[key] = value; value == nil {
			delete(values, key)
		}
	}
	data, err := json.Marshal(values)
	require.NoError(t, err)
	write(t, filepath.Join(dir, configFile), data)
	return open(t, dir)
}

func score(t *testing.T, c *Checkpoint, weights kernels.DType, ids []int32) []float64 {
	return logprobs(newSequence(t, c, weights).feed(ids, true), ids)
}

func fingerprintOf(t *testing.T, c *Checkpoint) string {
	sum, err := c.Fingerprint()
	require.NoError(t, err)
	return sum
}

func TestEveryFamilyHasAFixture(t *testing.T) {
	tested := map[*family]bool{}
	for _, name := range folders {
		tested[open(t, fixtures+name).config.family] = true
	}
	for name, f := range families {
		assert.True(t, tested[f], name)
		assert.NotNil(t, families[f.name].fromGGUF, name)
	}
}

func TestOtherSettingsAgreeWithTransformersAndChangeTheHash(t *testing.T) {
	for name, v := range variants(t) {
		t.Run(name, func(t *testing.T) {
			base, c, want := open(t, fixtures+v.Model), changed(t, v.Model, v.Changes), recorded(t, v.Model)
			assert.InDeltaSlice(t, v.Logprobs, score(t, c, 0, want.IDs), tolerance)
			same := slices.EqualFunc(v.Logprobs, want.Logprobs, func(a, b float64) bool { return max(a-b, b-a) < tolerance })
			assert.Equal(t, name == "qwen2 with no layer sliding", same, "the settings must matter")
			assert.Equal(t, same, hash(t, base) == hash(t, c))
			assert.Equal(t, fingerprintOf(t, base), fingerprintOf(t, c))
		})
	}
}

// BF16 loses nothing of these, so each is judged by the checkpoint that llama.cpp converted.
func TestAConvertedFileIsTheSameModel(t *testing.T) {
	for _, name := range []string{"llama2", "mistral", "granite", "granite4", "smollm3", "olmo2", "phi3", "gemma3"} {
		t.Run(name, func(t *testing.T) {
			file, folder, want := open(t, fixtures+"gguf/"+name+"-BF16.gguf"), open(t, fixtures+name), recorded(t, name)
			assert.Equal(t, fingerprintOf(t, folder), fingerprintOf(t, file))
			assert.Equal(t, folder.Stop(), file.Stop())
			assert.Equal(t, folder.config.Window, file.config.Window)
			assert.Equal(t, folder.config.LongWindow, file.config.LongWindow)
			if name == "mistral" {
				// The converter drops its window.
				v := variants(t)["mistral with no window"]
				want.Logprobs, want.Tokens = v.Logprobs, nil
			}
			requireAgreement(t, file, want)
		})
	}
}

func TestLongRopeTakesItsLongFactorsOnlyPastTheOriginalWindow(t *testing.T) {
	short, long := recorded(t, "phi3"), variants(t)["phi3 with its long factors"]
	for _, name := range []string{"phi3", "gguf/phi3-BF16.gguf"} {
		c := open(t, fixtures+name)
		before, fingerprint := hash(t, c), fingerprintOf(t, c)
		c.Stretch(2048)
		assert.Equal(t, []int{2048, 8192}, []int{c.Config().Window, c.Config().LongWindow}, name)
		assert.Equal(t, before, hash(t, c), name)
		assert.InDeltaSlice(t, short.Logprobs, score(t, c, 0, short.IDs), tolerance, name)

		c.Stretch(2049)
		assert.Equal(t, 8192, c.Config().Window, name)
		assert.NotEqual(t, before, hash(t, c), "keys that were cached before must not be used")
		assert.Equal(t, fingerprint, fingerprintOf(t, c), name)
		assert.InDeltaSlice(t, long.Logprobs, score(t, c, 0, short.IDs), tolerance, name)
	}
	c := open(t, fixtures+"llama")
	c.Stretch(1 << 20)
	assert.Equal(t, open(t, fixtures+"llama").Config(), c.Config())
}

func TestYaRNWidensTheWindow(t *testing.T) {
	v := variants(t)["yarn as Qwen's instructions add it"]
	assert.Equal(t, 4*8192, changed(t, v.Model, v.Changes).Config().Window)
}

func TestMultipliersAreInTheHash(t *testing.T) {
	hashes := map[string]bool{hash(t, open(t, fixtures+"granite")): true}
	for _, key := range []string{"embedding_multiplier", "attention_multiplier", "residual_multiplier", "logits_scaling"} {
		hashes[hash(t, changed(t, "granite", object{key: 3}))] = true
	}
	assert.Len(t, hashes, 5)
}

// Adapters are bound to the fingerprint, and archives to the hash.
func TestReleasedFingerprintsAndHashesStay(t *testing.T) {
	for name, want := range map[string]string{
		"llama":                 "aaaaf34cccc5 62392208931c",
		"llama3":                "b5834b77ad3c 4ccec7c934b5",
		"qwen2":                 "86d0954740b5 605d43df2f7e",
		"qwen3":                 "be1898ca120e 1f6e80fb092c",
		"gpt2":                  "2434c1240d2b 6a3a18da9bce",
		"gguf/llama3-F16.gguf":  "b5834b77ad3c 01db68704deb",
		"gguf/llama-mixed.gguf": "aaaaf34cccc5 8813a5620ce7",
		"gguf/qwen2-BF16.gguf":  "86d0954740b5 977045656a88",
		"gguf/qwen3-Q8_0.gguf":  "be1898ca120e 3d21f4e0f2bc",
		"gguf/gpt2-Q8_0.gguf":   "2434c1240d2b 61e2fa72f3c7",
		"random:llama-3.2-1b":   "243c68ba1b89 c5c6c67ddac6",
		"random:smollm2-360m":   "5ed5d8b2a868 e2076a5b8f22",
		"random:qwen3-0.6b":     "b525fd0e54f8 afc3ee6c25ab",
	} {
		var c *Checkpoint
		if shape, ok := strings.CutPrefix(name, "random:"); ok {
			var err error
			c, err = Random(shape)
			require.NoError(t, err)
		} else {
			c = open(t, fixtures+name)
		}
		assert.Equal(t, want, fingerprintOf(t, c)[:12]+" "+hash(t, c)[:12], name)
	}
}

func TestAFusedMatrixIsCutBeforeItIsQuantised(t *testing.T) {
	ids := recorded(t, "granite4").IDs
	fused, apart := open(t, fixtures+"granite4"), open(t, fixtures+"gguf/granite4-BF16.gguf")
	assert.Equal(t, score(t, apart, kernels.Q8_0, ids), score(t, fused, kernels.Q8_0, ids))
	assert.Equal(t, newSequence(t, apart, kernels.Q8_0).model.Cost(), newSequence(t, fused, kernels.Q8_0).model.Cost())
}

func TestGemmaLoadsUnderBothMultimodalNamings(t *testing.T) {
	dir := clone(t, "gemma3-vision")
	editHeader(t, filepath.Join(dir, weightsFile), nil, func(header object, _ int) {
		require.Contains(t, header, "language_model.model.embed_tokens.weight")
		for name, entry := range maps.Clone(header) {
			if name != "__metadata__" {
				delete(header, name)
				header["model."+strings.Replace(name, "language_model.model.", "language_model.", 1)] = entry
			}
		}
	})
	assert.Less(t, distance(t, open(t, dir), 0, recorded(t, "gemma3-vision")), tolerance)
}

func TestAMultimodalGemmaListsOnlyWhatDiffersFromTheDefaults(t *testing.T) {
	c, _, err := parseConfig([]byte(`{"model_type": "gemma3", "architectures": ["Gemma3ForConditionalGeneration"], "text_config": {
		"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34, "sliding_window": 1024,
		"rope_scaling": {"rope_type": "linear", "factor": 8}}}`))
	require.NoError(t, err)
	assert.Equal(t, []int{8, 4, 256, 262208, 131072}, []int{c.Heads, c.KVHeads, c.HeadDim, c.Vocabulary, c.Window})
	local, global := c.attention[4], c.attention[5]
	assert.Equal(t, []int{1024, 0}, []int{local.window, global.window})
	assert.Equal(t, []float32{1, 0.125}, []float32{local.rotation.frequencies[0], global.rotation.frequencies[0]})
}

func TestMistralSlidesUnlessItsWindowIsNull(t *testing.T) {
	assert.Equal(t, 4096, changed(t, "mistral", object{"sliding_window": nil}).config.attention[0].window)
	dir := clone(t, "mistral")
	set(t, filepath.Join(dir, configFile), object{"sliding_window": nil})
	assert.Zero(t, open(t, dir).config.attention[0].window)
}

func TestPythonsInfinityIsRefusedOnlyWhereItCounts(t *testing.T) {
	for key, want := range map[string]string{"time_step_limit": "", "attention_multiplier": "must be a number"} {
		dir := clone(t, "granite4")
		edit(t, filepath.Join(dir, configFile), func(data []byte) []byte {
			return fmt.Appendf(data[:bytes.LastIndexByte(data, '}')], `, "note": "\"NaN", %q: Infinity}`, key)
		})
		if want == "" {
			assert.Equal(t, hash(t, open(t, fixtures+"granite4")), hash(t, open(t, dir)))
		} else {
			assertRefused(t, dir, want)
		}
	}
}

func TestRecurrentModelsAndMixturesAreRefusedWithTheReason(t *testing.T) {
	for config, want := range map[string]string{
		`{"model_type": "mamba2"}`: recurrentReason,
		`{"model_type": "lfm2", "layer_types": ["conv", "full_attention"]}`:                         recurrentReason,
		`{"model_type": "new", "text_config": {"layer_types": ["linear_attention"]}}`:               recurrentReason,
		`{"model_type": "granitemoehybrid", "layer_types": ["mamba", "attention"]}`:                 recurrentReason,
		`{"model_type": "granitemoehybrid", "layer_types": ["attention"], "num_local_experts": 62}`: expertsReason,
		`{"model_type": "qwen3_moe", "num_experts": 128}`:                                           expertsReason,
		`{"model_type": "mixtral", "num_local_experts": 8}`:                                         expertsReason,
	} {
		_, _, err := parseConfig([]byte(config))
		assert.ErrorContains(t, err, want, config)
	}
}

func TestSettingsThatAFamilyLacksAreRefused(t *testing.T) {
	yarn := func(key string, value any) object {
		return object{"rope_parameters": object{"rope_type": "yarn", "factor": 4, key: value}}
	}
	for _, c := range []struct {
		model   string
		changes object
		want    string
	}{
		{"gemma3", object{"final_logit_softcapping": 30}, "final_logit_softcapping"},
		{"gemma3", object{"attn_logit_softcapping": 50}, "attn_logit_softcapping"},
		{"gemma3", object{"use_bidirectional_attention": true}, "use_bidirectional_attention"},
		{"gemma3", object{"hidden_activation": "gelu"}, `activation "gelu"`},
		{"gemma3", object{"rope_parameters": object{"rope_theta": 5}}, "rope_parameters.rope_theta"},
		{"gemma3", object{"query_pre_attn_scalar": 0}, "query_pre_attn_scalar is 0"},
		{"gemma3", object{"sliding_window": -1}, "must not be negative"},
		{"gemma3", object{"layer_types": []string{"sliding_attention", "full_attention"}}, "2 entries for 6 layers"},
		{"granite", object{"logits_scaling": 0}, "logits_scaling is 0"},
		{"granite", object{"layer_types": []string{"chunked_attention"}}, `layer type "chunked_attention"`},
		{"olmo2", object{"layer_types": []string{"sliding_attention"}, "sliding_window": 9}, "no sliding window in use"},
		{"olmo2", object{"is_causal": false}, "is_causal"},
		{"olmo2", object{"per_layer_config": object{"1": object{}}}, "per_layer_config"},
		{"smollm3", object{"no_rope_layers": "all"}, "no_rope_layers must be a list"},
		{"smollm3", yarn("attn_factor", 0.9), "rope_parameters.attn_factor"},
		{"smollm3", yarn("factor", 0.5), "yarn RoPE needs"},
		{"smollm3", yarn("attention_factor", -1), "must be positive"},
		{"llama2", object{"rope_scaling": object{"type": "linear"}}, "must be positive"},
		{"phi3", object{"rope_parameters": object{"type": "su", "short_factor": []int{1}}}, "longrope RoPE needs"},
		{"phi3", object{"rope_parameters": object{"partial_rotary_factor": 0.2}}, "turns 3 of a head's 16"},
		{"phi3", object{"num_hidden_layers": 1.5}, "must be a whole number"},
	} {
		t.Run(c.want, func(t *testing.T) {
			dir := clone(t, c.model)
			set(t, filepath.Join(dir, configFile), c.changes)
			assertRefused(t, dir, c.want)
		})
	}
}

func TestGGUFSettingsThatAFamilyLacksAreRefused(t *testing.T) {
	for _, c := range []struct {
		model, key string
		value      any
		want       string
	}{
		{"gemma3", "gemma3.final_logit_softcapping", 30, "final_logit_softcapping"},
		{"olmo2", "olmo2.attention.sliding_window", 4096, "sliding_window"},
		{"olmo2", "olmo2.attention.clamp_kqv", 8, "clamp_kqv"},
		{"llama2", "llama.logit_scale", 2, "logit_scale"},
		{"smollm3", "smollm3.rope.scaling.yarn_attn_factor", 2, "yarn_attn_factor"},
		{"granite4", "general.architecture", "granitehybrid", recurrentReason},
		{"granite4", "granite.expert_count", 8, expertsReason},
		{"mistral", "general.architecture", "mistral", `architecture "mistral" in a GGUF file`},
	} {
		t.Run(c.key, func(t *testing.T) {
			assertRefused(t, withSettings(t, "gguf/"+c.model+"-BF16.gguf", object{c.key: c.value}), c.want)
		})
	}
}
