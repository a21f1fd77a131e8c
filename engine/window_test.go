package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/isolation"
)

func TestATurnWithNoDataMayUseTheWholeWindow(t *testing.T) {
	e := openSpied(t, engine.Options{Model: checkpoints + "gpt2"})
	r := request{question: "Who?", Generation: engine.Generation{MaxTokens: 1}}
	r.MaxTokens = 1024 - e.ask(r).Usage.Attended
	r.Stop = []string{"e", "a", " "}
	require.NotEmpty(t, e.ask(r).Tokens)
}

// The frame has the template's own system turn, which is longer than all else that this turn says.
func TestSpansEncodedBehindALongFrameStayInTheWindow(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(checkpoints+"llama")))
	for name, edit := range map[string]*strings.Replacer{
		"config.json":           strings.NewReplacer("8192", "512"),
		"tokenizer_config.json": strings.NewReplacer("You are the assistant.", strings.Repeat("#", 150)),
	} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(edit.Replace(string(data))), 0o600))
	}
	r := request{Settings: engine.Settings{L2: 512, Isolation: isolation.Data{}}, Generation: engine.Generation{MaxTokens: 1}, question: "boat"}.with(systemPrompt("Hi"))
	for i := range 30 {
		r = r.with(attached("note", "boat "+strings.Repeat("#", 20+i)))
	}
	require.NotEmpty(t, openSpied(t, engine.Options{Model: dir}).ask(r).Sources)
}
