package models

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// loras is where scripts/parity_lora.py records, from fixtures.
const loras = "../lora/"

func merged(t *testing.T, base, lora string) *Checkpoint {
	c := open(t, fixtures+base)
	require.NoError(t, c.MergeLoRA(lora))
	return c
}

func TestMergedLoRAsAgreeWithPEFT(t *testing.T) {
	for lora, bases := range map[string][]string{
		"patterns":  {"llama3", "gguf/llama3-F16.gguf"},
		"dora":      {"llama3", "gguf/llama3-F16.gguf"},
		"whole":     {"llama3", "gguf/llama3-F16.gguf"},
		"embedding": {"llama"},
		"head":      {"llama"},
		"tied":      {"llama"},
		"qkv":       {"phi3", "gguf/phi3-BF16.gguf"},
		"conv1d":    {"gpt2"},
		"fused":     {"granite4", "gguf/granite4-BF16.gguf"},
		"gains":     {"gemma3", "gguf/gemma3-BF16.gguf"},
	} {
		for _, base := range bases {
			t.Run(lora+" on "+base, func(t *testing.T) {
				want := recorded(t, loras+lora)
				assert.Greater(t, distance(t, open(t, fixtures+base), kernels.F32, want), 50*tolerance, "the adapter must matter")
				assert.Less(t, distance(t, merged(t, base, fixtures+loras+lora), kernels.F32, want), tolerance)
			})
		}
	}
}

func TestASmallChangeSurvivesInQuantisedWeights(t *testing.T) {
	const base = "gguf/gpt2-Q8_0.gguf"
	lora := clone(t, loras+"conv1d")
	set(t, filepath.Join(lora, loraConfigFile), object{"lora_alpha": 0.02})
	want := recorded(t, loras+"conv1d")
	want.Logprobs = logprobs(newSequence(t, merged(t, base, lora), kernels.F32).feed(want.IDs, true), want.IDs)

	lost := distance(t, merged(t, base, lora), kernels.Q8_0, want)
	assert.Less(t, distance(t, merged(t, base, lora), 0, want), lost/2)
}

func TestTheHashFollowsALoRAAndItsScale(t *testing.T) {
	rescaled := clone(t, loras+"dora")
	same := hash(t, merged(t, "llama3", rescaled))
	set(t, filepath.Join(rescaled, loraConfigFile), object{"lora_alpha": 4})
	hashes := map[string]bool{hash(t, open(t, fixtures+"llama3")): true}
	for _, lora := range []string{fixtures + loras + "dora", fixtures + loras + "patterns", rescaled} {
		hashes[hash(t, merged(t, "llama3", lora))] = true
	}
	assert.Len(t, hashes, 4)
	assert.True(t, hashes[same], "the path does not count")
}

// The fingerprint decides which data path fits, and whether a workspace's spans are cut again.
func TestALoRAKeepsTheFingerprintUnlessItTrainedTheNorms(t *testing.T) {
	want, err := open(t, fixtures+"llama3").Fingerprint()
	require.NoError(t, err)
	for lora, same := range map[string]bool{"patterns": true, "whole": false} {
		got, err := merged(t, "llama3", fixtures+loras+lora).Fingerprint()
		require.NoError(t, err)
		assert.Equal(t, same, got == want, lora)
	}
}

func TestALoRAsOwnTemplateAndTokenizerAreUsed(t *testing.T) {
	lora := clone(t, loras+"head")
	assert.Equal(t, open(t, fixtures+"llama").template, merged(t, "llama", lora).template)
	write(t, filepath.Join(lora, templateFile), []byte("{{ messages[0].content }}"))
	assert.Equal(t, "{{ messages[0].content }}", merged(t, "llama", lora).template.Source)

	other, err := os.ReadFile(fixtures + "qwen3/" + tokenizerFile)
	require.NoError(t, err)
	write(t, filepath.Join(lora, tokenizerFile), other)
	want, err := open(t, fixtures+"qwen3").Tokenizer()
	require.NoError(t, err)
	got, err := merged(t, "llama", lora).Tokenizer()
	require.NoError(t, err)
	assert.Equal(t, want.Size(), got.Size())
	assert.Equal(t, want.Encode("The keeper wrote."), got.Encode("The keeper wrote."))
}

func TestALoRAThatCannotBeMergedIsRefusedWithTheReason(t *testing.T) {
	refused := func(base, lora, want string) {
		t.Helper()
		err := open(t, fixtures+base).MergeLoRA(lora)
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "\n")
		}
	}
	for want, changes := range map[string]object{
		"only LORA is supported":         {"peft_type": "IA3"},
		"give an adapter for CAUSAL_LM":  {"task_type": "SEQ_CLS"},
		"trained on changed weights":     {"init_lora_weights": "pissa_niter_4"},
		"acts only after certain tokens": {"alora_invocation_tokens": []int{1}},
		"adds layers":                    {"layer_replication": [][]int{{0, 2}}},
		"is not a regular expression":    {"alpha_pattern": object{"(?!x)": 1}},
		"alpha_pattern is not an object": {"alpha_pattern": []int{1}},
	} {
		lora := clone(t, loras+"dora")
		set(t, filepath.Join(lora, loraConfigFile), changes)
		refused("llama3", lora, want)
	}

	lora := clone(t, loras+"dora")
	set(t, filepath.Join(lora, loraConfigFile), object{"base_model_name_or_path": "owner/base"})
	refused("qwen2", lora, `has shape [64 96], and that of `+fixtures+`qwen2 has [48 72]; it was trained on "owner/base"`)
	refused("gpt2", lora, "has no place in")
	editHeader(t, filepath.Join(lora, loraWeightsFile), nil, func(header object, _ int) {
		const module = "base_model.model.model.layers.0.mlp.down_proj"
		header[module+".lora_E.weight"] = header[module+".lora_A.weight"]
		delete(header, module+".lora_A.weight")
	})
	refused("llama3", lora, "not those of a LoRA that can be merged")
	require.NoError(t, os.Remove(filepath.Join(lora, loraWeightsFile)))
	refused("llama3", lora, "save the adapter as safetensors")
	refused("llama3", fixtures+"llama3", "not a LoRA that PEFT saved")
	assertRefused(t, lora, "give it with --lora")
}
