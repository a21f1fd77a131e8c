package models

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFilesChoosesACheckpointAndNothingElse(t *testing.T) {
	const (
		settings = "config.json tokenizer.json "
		shards   = "model.safetensors.index.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors"
		quants   = "README.md M-Q8_0.gguf mmproj-Q8_0.gguf M-BF16.gguf m.f16.gguf M-Q4_K_M.gguf M-UD-Q4_K_M.gguf M-IQ4_XS.gguf " +
			"m-f32-00001-of-00002.gguf m-q6_k-00001-of-00002.gguf m-q6_k.gguf"
	)
	for _, c := range []struct{ variant, files, want, refusal string }{
		{files: settings + "model.safetensors pytorch_model.bin onnx/config.json m.gguf", want: settings + "model.safetensors"},
		{files: settings + "chat_template.jinja consolidated.safetensors " + shards, want: settings + "chat_template.jinja " + shards},
		{files: settings + "model.safetensors.index.json", refusal: "model-00001-of-00002.safetensors"},
		{files: settings + "pytorch_model.bin", refusal: "save them as safetensors"},
		{files: "config.json model.safetensors", refusal: "no tokenizer.json"},
		{files: "README.md", refusal: "no config.json"},
		{files: quants, refusal: "OWNER/NAME:Q8_0"},
		{variant: "q8_0", files: quants, want: "M-Q8_0.gguf"},
		{variant: "F16", files: quants, want: "m.f16.gguf"},
		{variant: "Q6_K", files: quants, want: "m-q6_k.gguf"},
		{variant: "M-Q4_K_M.gguf", files: quants, want: "M-Q4_K_M.gguf"},
		{variant: "Q4_K_M", files: quants, refusal: `"M-Q4_K_M.gguf" "M-UD-Q4_K_M.gguf"`},
		{variant: "Q5_0", files: quants, refusal: `no "Q5_0" file; pick from "M-Q8_0.gguf"`},
		{variant: "IQ4_XS", files: quants, refusal: `"IQ4_XS" is not supported`},
		{variant: "F32", files: quants, want: "m-f32-00001-of-00002.gguf m-f32-00002-of-00002.gguf"},
		{variant: "m-q6_k.gguf", files: quants, want: "m-q6_k.gguf"},
		{variant: "IQ4_NL", files: "m-IQ4_NL.gguf", want: "m-IQ4_NL.gguf"},
		{variant: "Q8_0", files: settings, refusal: "no GGUF files"},
	} {
		got, err := Files(c.variant)(strings.Fields(c.files), func(name string) ([]byte, error) {
			if !strings.Contains(" "+c.files+" ", " "+name+" ") {
				return nil, os.ErrNotExist
			}
			assert.True(t, strings.HasSuffix(name, ".json"), name)
			return os.ReadFile(fixtures + "qwen2/" + name)
		})
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, strings.Fields(c.want), got)
		}
	}
}

func TestFilesRefusesAnUnsupportedModelFromItsSettings(t *testing.T) {
	_, err := Files("")([]string{configFile, tokenizerFile, weightsFile}, func(string) ([]byte, error) {
		return []byte(`{"model_type": "gemma2"}`), nil
	})
	assert.ErrorContains(t, err, `architecture "gemma2" is not supported`)
}
