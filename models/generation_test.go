package models

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func generationWith(t *testing.T, settings object) Generation {
	dir := clone(t, "qwen2")
	set(t, filepath.Join(dir, generationFile), settings)
	return open(t, dir).Generation()
}

func TestGenerationSettingsAreRead(t *testing.T) {
	g := generationWith(t, object{
		"repetition_penalty": 1.1, "top_k": 20, "top_p": 0.8, "temperature": 0.7, "stop_strings": "END",
		"num_beams": 4, "typical_p": 1, "sequence_bias": []any{[]any{[]int{3}, 1.5}}, "min_p": nil,
	})
	assert.Equal(t, []any{1.1, 20, 0.8}, []any{g.RepetitionPenalty, g.TopK, g.TopP})
	assert.Equal(t, []string{"END"}, g.StopStrings)
	assert.Equal(t, []string{"num_beams", "sequence_bias"}, g.Ignored)
	assert.Empty(t, g.Banned([]int32{1, 2}, 0))

	file := open(t, withSettings(t, "gguf/qwen2-BF16.gguf", object{
		"general.sampling.penalty_repeat": float32(1.25), "general.sampling.top_k": 40, ggufTokenizer + "suppress_tokens": []int32{7, 9999},
	})).Generation()
	assert.Equal(t, []any{1.25, 40, []int32{7}}, []any{file.RepetitionPenalty, file.TopK, file.Banned(nil, 1)})
}

func TestConfigHoldsTheGenerationSettingsIfNoOtherFileDoes(t *testing.T) {
	dir := clone(t, "qwen2")
	set(t, filepath.Join(dir, configFile), object{"repetition_penalty": 2})
	assert.Zero(t, open(t, dir).Generation().RepetitionPenalty)
	require.NoError(t, os.Remove(filepath.Join(dir, generationFile)))
	assert.Equal(t, 2.0, open(t, dir).Generation().RepetitionPenalty)
}

func TestTokensAreBannedAsInTransformers(t *testing.T) {
	text, ends := []int32{1, 2, 3, 1, 2, 4, 1, 2}, open(t, fixtures+"qwen2").Stop()
	for _, c := range []struct {
		settings  object
		generated int
		want      []int32
	}{
		{object{"suppress_tokens": []int{5, 9999}, "begin_suppress_tokens": []int{6}}, 0, []int32{5, 6}},
		{object{"suppress_tokens": []int{5}, "begin_suppress_tokens": []int{6}}, 1, []int32{5}},
		{object{"bad_words_ids": [][]int32{{7}, {1, 2, 8}, {3, 9}, {}, {ends[0]}}}, 1, []int32{7, 8}},
		{object{"no_repeat_ngram_size": 3}, 1, []int32{3, 4}},
		{object{"no_repeat_ngram_size": 4}, 1, nil},
		{object{"min_new_tokens": 2}, 1, ends},
		{object{"min_new_tokens": 2, "min_length": 9}, 2, nil},
		{object{"min_length": 9}, 2, ends},
		{object{"min_length": 8}, 2, nil},
	} {
		g := generationWith(t, c.settings)
		assert.ElementsMatch(t, c.want, g.Banned(text, c.generated), c.settings)
	}
}

func TestImpossibleGenerationSettingsAreRefusedByName(t *testing.T) {
	for want, settings := range map[string]object{
		"repetition penalty is -1": {"repetition_penalty": -1},
		"top_p is 2":               {"top_p": 2},
		"suppress_tokens":          {"suppress_tokens": "all"},
	} {
		dir := clone(t, "qwen2")
		set(t, filepath.Join(dir, generationFile), settings)
		assertRefused(t, dir, want)
	}
}
