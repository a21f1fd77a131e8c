package engine_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kernels"
)

func TestBadOptionsAreRefusedByName(t *testing.T) {
	spoiled := func(name string, spoil func(string) string) string {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(checkpoints+"llama")))
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(spoil(string(data))), 0o600))
		return dir
	}
	half := func(s string) string { return s[:len(s)/2] }
	placed := func(list string) (o engine.Options) {
		require.NoError(t, o.Place.Set(list))
		return o
	}
	for want, o := range map[string]engine.Options{
		`"tpu" is not a device`:    {Device: "tpu"},
		"on -1 threads":            {Threads: -1},
		"at most 4194304 tokens":   {L2: 1 << 30},
		"L3 cannot hold -1":        {L3: -1},
		"at most 64 requests":      {Batch: 65},
		"cannot be stored as bf16": {KV: kernels.BF16},
		"multiple of 32":           {Model: checkpoints + "gpt2", RestingKV: kernels.Q8_0},
		"no random model":          {Model: "random:huge"},
		"absent":                   {Model: filepath.Join(t.TempDir(), "absent")},
		"model.safetensors":        {Model: spoiled("model.safetensors", half)},
		"config.json":              {Model: spoiled("config.json", half)},
		"tokenizer.json":           {Model: spoiled("tokenizer.json", half)},
		"mamba":                    {Model: spoiled("config.json", strings.NewReplacer(`"llama"`, `"mamba"`).Replace)},
		"97":                       {Model: spoiled("config.json", strings.NewReplacer(`"intermediate_size": 96`, `"intermediate_size": 97`).Replace)},
		"was fitted to":            {DataPath: randomAdapter(t, checkpoints+"qwen3")},
		"data path":                {DataPath: checkpoints + "llama/model.safetensors"},
		"cannot use a GPU's":       placed("l2=gpu"),
		"numa:999":                 placed("numa:999"),
		"folder does not exist":    placed("file:" + filepath.Join(t.TempDir(), "absent")),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := engine.Open(t.Context(), small(o))
			requireClear(t, err, want)
		})
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	e := openSpied(t, engine.Options{})
	for want, s := range map[string]engine.Settings{
		`"deep" is not a mode`:      {Mode: "deep"},
		"model's window of 8192":    {L1: 8193},
		"L2 budget of -1":           {L2: -1},
		"engine's pool of 1024":     {L2: 2048},
		"the smallest view needs":   {L2: 20},
		"from 0.01 to 100, not NaN": {Gate: kernels.Gate{Temperature: float32(math.NaN())}},
	} {
		_, err := e.NewWorkspace(t.Context(), s)
		requireClear(t, err, want)
	}
}

func TestBadTextIsRefusedAndTheWorkspaceStaysAsItWas(t *testing.T) {
	e, d := openSpied(t, engine.Options{}), newDice(13)
	r := d.request()
	r.L2 = 200
	w, long := e.workspace(r), d.sentence(300, 300)
	want := essenceOf(e.askIn(w, r))
	records, err := w.Records(t.Context())
	require.NoError(t, err)
	for want, d := range map[string]document{
		"a.txt is empty":     attached("a.txt", " \r\n"),
		"a.txt is not UTF-8": attached("a.txt", "caf\xe9"),
		"L1 holds 1024":      systemPrompt(long + long),
		"goes to Ask":        {record.Provenance{Channel: record.UserMessage}, "Hello"},
		"raise --l2":         {record.Provenance{Channel: record.ToolResult, Trusted: true}, strings.Repeat("#", 230)},
	} {
		_, err := w.Add(t.Context(), d.Provenance, d.text)
		requireClear(t, err, want)
	}
	after, err := w.Records(t.Context())
	require.NoError(t, err)
	require.Equal(t, records, after)
	for want, question := range map[string]string{"question is empty": " ", "question is not UTF-8": "\xff", "raise --l1": long + long} {
		_, err := w.Ask(t.Context(), question, r.Generation)
		requireClear(t, err, want)
	}
	for want, g := range map[string]engine.Generation{
		"generate -2":        {MaxTokens: -2},
		"lower -n":           {MaxTokens: math.MaxInt},
		"temperature":        {Temperature: math.NaN()},
		"top-k":              {TopK: -1},
		"top-p":              {TopP: 1.5},
		"repetition penalty": {RepetitionPenalty: -1},
		"65 stop strings":    {Stop: make([]string, 65)},
		"1 to 1,024 bytes":   {Stop: []string{""}},
	} {
		_, err := w.Ask(t.Context(), r.question, g)
		requireClear(t, err, want)
		_, err = e.Generate(t.Context(), r.question, g)
		requireClear(t, err, want)
	}
	_, err = e.Generate(t.Context(), "", engine.Generation{})
	requireClear(t, err, "empty")
	require.Equal(t, want, essenceOf(e.askIn(w, r)))
}

func TestNothingPassesTheWindowOrIsCutToFit(t *testing.T) {
	e, d := openSpied(t, engine.Options{Model: checkpoints + "gpt2"}), newDice(14)
	r := d.request().with(d.filler(40))
	r.Mode = engine.Flat
	_, err := e.workspace(r).Ask(t.Context(), r.question, r.Generation)
	requireClear(t, err, "the model's window holds 1024")

	prompt := strings.Repeat("#", 1020)
	require.Len(t, e.generate(prompt, engine.Generation{}).Tokens, 4)
	_, err = e.Generate(t.Context(), prompt, engine.Generation{MaxTokens: 5})
	requireClear(t, err, "the prompt needs 1020 tokens and the answer 5")

	for _, r.Isolation = range isolations {
		r.Mode, r.L2, r.MaxTokens = engine.Tiered, 1024, 300
		a := e.ask(r)
		require.LessOrEqual(t, a.Usage.Attended+r.MaxTokens, 1024)
		require.Contains(t, strings.Join(a.Warnings, ""), "window")
	}
}

func TestLineEndsDoNotChangeAnAnswer(t *testing.T) {
	e := openSpied(t, engine.Options{})
	answer := func(end string) essence {
		r := request{question: "Which" + end + "boat?", Generation: engine.Generation{MaxTokens: 3, Logprobs: true}}
		return essenceOf(e.ask(r.with(systemPrompt("Be"+end+"brief."), attached("a", "The boat"+end+end+"is red."+end))))
	}
	require.Equal(t, answer("\n"), answer("\r\n"))
	require.Equal(t, answer("\n"), answer("\r"))
}
