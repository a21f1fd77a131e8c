package server

import (
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/trace"
)

// report is the divkv object of a reply. It shares its names with ask --json.
type report struct {
	Mode         engine.Mode        `json:"mode"`
	Tokens       []int32            `json:"tokens"`
	Sources      []source           `json:"sources"`
	Usage        engine.Usage       `json:"usage"`
	Pools        []engine.PoolUsage `json:"pools,omitempty"`
	Timing       timing             `json:"timing"`
	L1Digest     string             `json:"l1_digest"`
	Warnings     []string           `json:"warnings"`
	Verification string             `json:"verification,omitempty"`
	Record       record.ID          `json:"record,omitzero"`
	Backend      string             `json:"backend"`
	Random       bool               `json:"random_weights,omitempty"`
	Emulated     bool               `json:"emulated,omitempty"`
	Trace        *traceJSON         `json:"trace,omitempty"`
	Tools        *toolReport        `json:"tools,omitempty"`
}

type source struct {
	Record    record.ID      `json:"record"`
	Name      string         `json:"name"`
	Channel   record.Channel `json:"channel"`
	Turn      int            `json:"turn,omitempty"`
	FirstLine int            `json:"first_line"`
	LastLine  int            `json:"last_line"`
	Tokens    int            `json:"tokens"`
	Text      string         `json:"text"`
	Attention *float64       `json:"attention"` // null in a baseline, which does not measure it
	Disputed  bool           `json:"disputed,omitempty"`
	Flagged   bool           `json:"flagged,omitempty"`
}

// timing is in milliseconds.
type timing struct {
	Recall          float64 `json:"recall_ms"`
	PageIn          float64 `json:"page_in_ms"`
	Encode          float64 `json:"encode_ms"`
	Read            float64 `json:"read_ms"`
	FirstToken      float64 `json:"first_token_ms"`
	TokensPerSecond float64 `json:"tokens_per_s"`
}

type traceJSON struct {
	Version int                  `json:"version"`
	Tiers   map[string][]float64 `json:"tiers"`
	Parts   []tracePart          `json:"parts"`
}

type tracePart struct {
	trace.Part
	// Attention is by layer, averaged over heads and over the answer's tokens.
	Attention []float64 `json:"attention"`
}

func (c *call) report(a *engine.Answer, traced bool) *report {
	ms := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	t := a.Timing
	r := &report{
		Mode: a.Mode, Tokens: a.Tokens, Sources: []source{}, Usage: a.Usage, L1Digest: a.L1Digest, Warnings: shown(a.Warnings),
		Timing:       timing{ms(t.Recall), ms(t.PageIn), ms(t.Encode), ms(t.Read), ms(t.FirstToken), 0},
		Verification: a.Verification, Record: a.Record, Backend: c.info.Backend.Name, Random: c.info.Random, Emulated: c.info.Backend.Emulated,
	}
	if t.Decode > 0 {
		r.Timing.TokensPerSecond = a.TokensPerSecond()
	}
	if c.seesAll() {
		r.Pools = a.Pools
	}
	for _, s := range a.Sources {
		out := source{
			Record: s.Record, Name: s.Name, Channel: s.Channel, Turn: s.Turn, FirstLine: s.FirstLine, LastLine: s.LastLine,
			Tokens: s.Tokens, Text: s.Text, Disputed: s.Disputed, Flagged: s.Flagged,
		}
		if a.Mode == engine.Tiered {
			out.Attention = &s.Attention
		}
		r.Sources = append(r.Sources, out)
	}
	if traced && a.Trace != nil {
		r.Trace = newTraceJSON(a.Trace)
	} else if traced {
		r.Warnings = append(r.Warnings, "there is no trace: nothing was generated, or the engine was opened without Options.Trace")
	}
	return r
}

func newTraceJSON(t *trace.Trace) *traceJSON {
	j := &traceJSON{Version: 1, Tiers: map[string][]float64{"l1": make([]float64, t.Layers), "l2": make([]float64, t.Layers)}}
	for i, part := range t.Parts {
		j.Parts = append(j.Parts, tracePart{part, t.ByLayer(i)})
		for layer, share := range j.Parts[i].Attention {
			j.Tiers[part.Tier.String()][layer] += share
		}
	}
	return j
}

// shown returns the engine's warnings as a client sees them.
func shown(warnings []string) []string {
	out := []string{}
	for _, warning := range warnings {
		out = append(out, inAPITerms(warning))
	}
	return out
}
