package server

import (
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/wire"
)

// report is the divkv object of a reply.
type report struct {
	wire.Answer
	Trace *wire.Trace `json:"trace,omitempty"`
	Tools *toolReport `json:"tools,omitempty"`
}

func (c *call) report(a *engine.Answer, traced bool) *report {
	r := &report{Answer: wire.NewAnswer(a, c.about)}
	if r.Warnings = shown(a.Warnings); !c.seesAll() {
		r.Pools = nil
	}
	if traced && a.Trace != nil {
		r.Trace = wire.NewTrace(a)
	} else if traced {
		r.Warnings = append(r.Warnings, "there is no trace: nothing was generated, or the engine was opened without Options.Trace")
	}
	return r
}

// shown returns the engine's warnings as a client sees them.
func shown(warnings []string) []string {
	out := []string{}
	for _, warning := range warnings {
		out = append(out, inAPITerms(warning))
	}
	return out
}
