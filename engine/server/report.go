package server

import (
	"strings"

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
	if r.Warnings = c.shown(a.Warnings); !c.seesAll() {
		r.Pools = nil
	}
	if traced && a.Trace != nil {
		r.Trace = wire.NewTrace(a)
	} else if traced {
		r.Warnings = append(r.Warnings, "there is no trace: nothing was generated, or the engine was opened without Options.Trace")
	}
	return r
}

// shown returns the engine's warnings as a client sees them. What the archive says of a failure names
// the server's folder or bucket, and so is for the log and the operator.
func (c *call) shown(warnings []string) []string {
	out := []string{}
	for _, warning := range warnings {
		if effect, _, failed := strings.Cut(warning, ": archive: "); failed {
			if c.Log.Warn(warning); !c.seesAll() {
				warning = effect
			}
		}
		out = append(out, inAPITerms(warning))
	}
	return out
}
