package models

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
)

func TestEveryCPULevelWritesTheRecordedTokens(t *testing.T) {
	for _, level := range cpu.Levels() {
		t.Run(level.Name, func(t *testing.T) {
			if !level.Available {
				t.Skipf("this processor lacks %s", level.Name)
			}
			for name, weights := range map[string]kernels.DType{
				"llama": kernels.F32, "qwen3": kernels.F32, "gpt2": kernels.F32, "gemma3": kernels.F32, "gguf/llama3-F16.gguf": kernels.F16,
			} {
				b, err := cpu.New(cpu.Options{Threads: 1, Level: level.Name})
				require.NoError(t, err)
				newSequenceOn(t, b, open(t, fixtures+name), weights).requireRecorded(recorded(t, name))
			}
		})
	}
}
