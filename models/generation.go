package models

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// Generation is what a checkpoint's makers ask of the choice of tokens. The zero value asks nothing.
// It has no temperature: that is 0 unless a request gives one.
type Generation struct {
	RepetitionPenalty float64 `json:"repetition_penalty"` // 0 if there is none
	// TopK and TopP are for a request that has a temperature. 0 keeps all.
	TopK int     `json:"top_k"`
	TopP float64 `json:"top_p"`
	// StopStrings end a reply, as the tokens of Checkpoint.Stop do.
	StopStrings []string `json:"-"`
	// Ignored names, in order, the settings that would change transformers' choice and that this value cannot express.
	Ignored []string `json:"-"`

	bans bans
	ends []int32
}

// bans are the settings that rule tokens out.
type bans struct {
	Always    []int32   `json:"suppress_tokens"`
	First     []int32   `json:"begin_suppress_tokens"`
	Sequences [][]int32 `json:"bad_words_ids"`
	NGram     int       `json:"no_repeat_ngram_size"`
	MinReply  *int      `json:"min_new_tokens"` // overrides MinTotal
	MinTotal  int       `json:"min_length"`
}

// Generation returns the settings of generation_config.json, or those that a GGUF file has of them.
func (c *Checkpoint) Generation() Generation {
	g := c.generation
	g.ends = c.Stop()
	return g
}

// Banned returns the tokens that may not come next, in no order and perhaps twice. Text is the
// tokens so far, of which the last generated are the reply. For most checkpoints it returns none.
func (g *Generation) Banned(text []int32, generated int) []int32 {
	b := &g.bans
	banned := slices.Clone(b.Always)
	if generated == 0 {
		banned = append(banned, b.First...)
	}
	if b.MinReply != nil && generated < *b.MinReply || b.MinReply == nil && len(text) < b.MinTotal {
		banned = append(banned, g.ends...)
	}
	completes := func(sequence []int32) {
		if last := len(sequence) - 1; last <= len(text) && slices.Equal(sequence[:last], text[len(text)-last:]) {
			banned = append(banned, sequence[last])
		}
	}
	for _, sequence := range b.Sequences {
		if len(sequence) > 1 || !slices.Contains(g.ends, sequence[0]) {
			completes(sequence)
		}
	}
	for i := 0; b.NGram > 0 && i <= len(text)-b.NGram; i++ {
		completes(text[i : i+b.NGram])
	}
	return banned
}

// turnEnds are control tokens that end a reply, though a checkpoint's settings often list only one.
var turnEnds = []string{
	"<|endoftext|>", "<|im_end|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<eos>", "</s>",
	"<｜end▁of▁sentence｜>",
}

// Stop returns every token that ends a turn or a text, in ascending order.
func (c *Checkpoint) Stop() []int32 {
	ids := slices.Clone(c.stop)
	if t, err := c.Tokenizer(); err == nil {
		for _, name := range append([]string{c.template.EOS}, turnEnds...) {
			if id, ok := t.Control(name); ok {
				ids = append(ids, id)
			}
		}
	}
	ids = slices.DeleteFunc(ids, c.lacksToken)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *Checkpoint) lacksToken(id int32) bool { return id < 0 || int(id) >= c.config.Vocabulary }

// neutralSettings are those that Generation cannot express, each with the value at which it does nothing.
var neutralSettings = map[string]any{
	"num_beams": 1.0, "guidance_scale": 1.0, "penalty_alpha": 0.0, "encoder_repetition_penalty": 1.0,
	"encoder_no_repeat_ngram_size": 0.0, "min_p": 0.0, "typical_p": 1.0, "epsilon_cutoff": 0.0, "eta_cutoff": 0.0,
	"token_healing": false, "top_h": nil, "sequence_bias": nil, "force_words_ids": nil, "forced_bos_token_id": nil,
	"forced_eos_token_id": nil, "exponential_decay_length_penalty": nil, "watermarking_config": nil, "dola_layers": nil,
}

// readGeneration takes the settings from config.json if they have no file of their own, as transformers does.
func (c *Checkpoint) readGeneration() error {
	name := generationFile
	data, err := c.readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		name = configFile
		data, err = c.readFile(name)
	}
	if err != nil {
		return err
	}
	var g Generation
	var all map[string]any
	var lists struct {
		EOS  tokenIDs   `json:"eos_token_id"`
		Stop stringList `json:"stop_strings"`
	}
	for _, into := range []any{&g, &g.bans, &lists, &all} {
		if err := parseJSON(data, into); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(neutralSettings)) {
		if all[key] != nil && all[key] != neutralSettings[key] {
			g.Ignored = append(g.Ignored, key)
		}
	}
	g.StopStrings, c.stop = lists.Stop, append(c.stop, lists.EOS...)
	if err := c.setGeneration(g); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (c *Checkpoint) readGGUFGeneration(m *metadata) error {
	for _, key := range []string{"eos", "eot", "eom"} {
		c.stop = append(c.stop, ggufTokenID(m, key))
	}
	return c.setGeneration(Generation{
		RepetitionPenalty: setting(m, "general.sampling.penalty_repeat", 0.0),
		TopK:              int(setting(m, "general.sampling.top_k", int64(0))),
		TopP:              setting(m, "general.sampling.top_p", 0.0),
		bans:              bans{Always: setting(m, ggufTokenizer+"suppress_tokens", []int32(nil))},
	})
}

func (c *Checkpoint) setGeneration(g Generation) error {
	switch {
	case g.RepetitionPenalty != 0 && !(g.RepetitionPenalty >= 0.01 && g.RepetitionPenalty <= 100):
		return fmt.Errorf("its repetition penalty is %g, and must be from 0.01 to 100", g.RepetitionPenalty)
	case !(g.TopP >= 0 && g.TopP <= 1):
		return fmt.Errorf("its top_p is %g, and must be from 0 to 1", g.TopP)
	}
	g.TopK = max(g.TopK, 0) // some makers write -1 for all
	g.StopStrings = slices.DeleteFunc(g.StopStrings, func(s string) bool { return s == "" })
	b := &g.bans
	b.Always, b.First = slices.DeleteFunc(b.Always, c.lacksToken), slices.DeleteFunc(b.First, c.lacksToken)
	b.Sequences = slices.DeleteFunc(b.Sequences, func(ids []int32) bool { return len(ids) == 0 || slices.ContainsFunc(ids, c.lacksToken) })
	c.generation = g
	return nil
}

// stringList reads one string or a list of them.
type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}
