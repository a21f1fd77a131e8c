package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/units"
)

// engineJSON is what every result says of the engine that made it.
type engineJSON struct {
	Model    string `json:"model"`
	Backend  string `json:"backend"`
	Random   bool   `json:"random_weights,omitempty"`
	Emulated bool   `json:"emulated,omitempty"`
}

func describe(info engine.Info, pools []engine.PoolUsage) engineJSON {
	emulated := info.Backend.Emulated || slices.ContainsFunc(pools, func(p engine.PoolUsage) bool { return p.Emulated })
	return engineJSON{Model: info.Model, Backend: info.Backend.Name, Random: info.Random, Emulated: emulated}
}

// timingJSON is in milliseconds.
type timingJSON struct {
	Load            float64 `json:"load_ms"`
	Index           float64 `json:"index_ms"`
	Recall          float64 `json:"recall_ms"`
	PageIn          float64 `json:"page_in_ms"`
	Encode          float64 `json:"encode_ms"`
	Read            float64 `json:"read_ms"`
	FirstToken      float64 `json:"first_token_ms"`
	TokensPerSecond float64 `json:"tokens_per_s"`
}

func (t timingJSON) with(c *engine.Completion) timingJSON {
	t.Recall, t.PageIn = milliseconds(c.Timing.Recall), milliseconds(c.Timing.PageIn)
	t.Encode, t.Read = milliseconds(c.Timing.Encode), milliseconds(c.Timing.Read)
	t.FirstToken, t.TokensPerSecond = milliseconds(c.Timing.FirstToken), c.TokensPerSecond()
	return t
}

func timed[T any](ms *float64, work func() (T, error)) (T, error) {
	defer func(started time.Time) { *ms = milliseconds(time.Since(started)) }(time.Now())
	return work()
}

type sourceJSON struct {
	Record    record.ID      `json:"record"`
	Name      string         `json:"name"`
	Mount     string         `json:"mount,omitempty"`
	Channel   record.Channel `json:"channel"`
	Turn      int            `json:"turn,omitempty"`
	Time      time.Time      `json:"time"`
	Disputed  bool           `json:"disputed,omitempty"`
	Flagged   bool           `json:"flagged,omitempty"`
	FirstLine int            `json:"first_line"`
	LastLine  int            `json:"last_line"`
	Text      string         `json:"text"`
	Attention *float64       `json:"attention"` // null in a baseline, which does not measure it
}

type answerJSON struct {
	Answer       string             `json:"answer"`
	Tokens       []int32            `json:"tokens"`
	Logprobs     []float32          `json:"logprobs,omitzero"`
	Finish       engine.Finish      `json:"finish"`
	Mode         engine.Mode        `json:"mode"`
	Sources      []sourceJSON       `json:"sources"`
	Usage        engine.Usage       `json:"usage"`
	Pools        []engine.PoolUsage `json:"pools"`
	Timing       timingJSON         `json:"timing"`
	L1Digest     string             `json:"l1_digest"`
	Warnings     []string           `json:"warnings"`
	Verification string             `json:"verification,omitempty"`
	Record       record.ID          `json:"record,omitzero"`
	engineJSON
	Baseline *answerJSON `json:"baseline,omitempty"`
}

func newAnswerJSON(a *engine.Answer, info engine.Info, timing timingJSON) *answerJSON {
	j := &answerJSON{
		Answer: a.Text, Tokens: a.Tokens, Logprobs: a.Logprobs, Finish: a.Finish, Mode: a.Mode, Sources: []sourceJSON{},
		Usage: a.Usage, Pools: a.Pools, Timing: timing.with(&a.Completion), L1Digest: a.L1Digest,
		Warnings: orEmpty(a.Warnings), Verification: a.Verification, Record: a.Record, engineJSON: describe(info, a.Pools),
	}
	for _, s := range a.Sources {
		source := sourceJSON{
			Record: s.Record, Name: s.Name, Mount: s.Mount, Channel: s.Channel, Turn: s.Turn, Time: s.Time, Disputed: s.Disputed, Flagged: s.Flagged,
			FirstLine: s.FirstLine, LastLine: s.LastLine, Text: s.Text,
		}
		if a.Mode == engine.Tiered {
			source.Attention = &s.Attention
		}
		j.Sources = append(j.Sources, source)
	}
	return j
}

// summarise shows an answer's sources, its tiers and its speed.
func (c *console) summarise(a *engine.Answer, info engine.Info) {
	sources := slices.Clone(a.Sources)
	slices.SortStableFunc(sources, func(a, b engine.Source) int { return cmp.Compare(b.Attention, a.Attention) })
	c.notef("")
	history := map[int]bool{}
	for _, s := range sources {
		var details []string
		if a.Mode == engine.Tiered {
			details = append(details, fmt.Sprintf("%.0f%% of attention", 100*s.Attention))
		}
		if s.Disputed {
			details = append(details, "disputed, dated "+s.Time.Format(time.DateOnly))
		}
		if s.Turn > 0 {
			history[s.Turn] = true
		} else {
			c.notef("%s", strings.TrimSuffix(fmt.Sprintf("source  %s  (%s)", cite(s), strings.Join(details, "; ")), "  ()"))
		}
	}
	if len(history) > 0 {
		c.notef("history turns %s", strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(history))), "[]"))
	}
	if a.Verification != "" {
		c.notef("verify  %s", a.Verification)
	}
	holds := []string{"commands", "active data", "cold data"}
	if a.Mode != engine.Tiered {
		holds[0] = "whole prompt"
	}
	for i, tokens := range []int{a.Usage.L1, a.Usage.L2, a.Usage.L3} {
		pool := a.Pools[i]
		c.notef("%s %-12s %8d tokens %9s of KV on %s", strings.ToUpper(pool.Tier.String()), holds[i], tokens, units.Bytes(pool.Bytes), where(pool))
	}
	speed := ""
	if len(a.Tokens) > 0 {
		speed = fmt.Sprintf(", first token in %.2f s", a.Timing.FirstToken.Seconds())
	}
	if len(a.Tokens) > 1 {
		speed += fmt.Sprintf(", then %.1f tokens/s", a.TokensPerSecond())
	}
	c.notef("%s on %s: %d tokens encoded and %d reused%s", a.Mode, info.Backend.Name, a.Usage.Encoded, a.Usage.Reused, speed)
	if a.Finish == engine.FinishLength {
		c.notef("the answer was cut off at %d tokens; -n sets the limit", len(a.Tokens))
	}
}

// warnFlagged names the sources that the detector flagged.
func (c *console) warnFlagged(a *engine.Answer) {
	for _, s := range a.Sources {
		if s.Flagged {
			c.warnf("%s draws attention as an injected instruction does; read it before you trust the answer", cite(s))
		}
	}
}

func cite(s engine.Source) string {
	return fmt.Sprintf("%s:%d-%d", cmp.Or(s.Name, s.Record.String()), s.FirstLine, s.LastLine)
}

func where(pool engine.PoolUsage) string {
	text := pool.Placement
	if pool.Access != "" {
		text += fmt.Sprintf(", read %s", pool.Access)
	}
	if pool.Emulated && !strings.Contains(text, "emulated") {
		text += " (emulated)"
	}
	return text
}
