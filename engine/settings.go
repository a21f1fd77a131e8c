package engine

import (
	"cmp"
	"fmt"

	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/kernels"
)

// Mode is how a turn's content reaches the model.
type Mode string

// The modes. The two baselines have one tier, and so do not seal commands.
const (
	Tiered Mode = "tiered" // commands in L1, and recalled spans in L2
	RAG    Mode = "rag"    // the same spans, in an ordinary prompt
	Flat   Mode = "flat"   // all content, in an ordinary prompt
)

// Settings are a workspace's. The zero value of each field is its default.
type Settings struct {
	Mode      Mode
	Isolation isolation.Policy // isolation.Span by default
	Recall    recall.Policy    // recall.BM25 by default
	// L1 is the budget of the commands in tokens, by default a quarter of the model's window but at
	// most 8K. L2 is that of the data in a view, with the engine's few words around it: by default
	// half the window but at most 1K, because small models are easily distracted.
	L1, L2 int
	// Gate weighs data against commands in the reader's attention. By default it is neutral.
	Gate kernels.Gate
	// Tenant keeps this workspace's KV apart from that of other tenants' workspaces.
	Tenant string
}

func (e *Engine) settle(s Settings) (Settings, error) {
	window := e.config.Window
	s.Mode = cmp.Or(s.Mode, Tiered)
	s.L1, s.L2 = cmp.Or(s.L1, min(window/4, 8<<10, e.options.L1)), cmp.Or(s.L2, min(window/2, 1<<10, e.options.L2))
	s.Gate = kernels.Gate{Temperature: cmp.Or(s.Gate.Temperature, 1), Scale: cmp.Or(s.Gate.Scale, 1)}
	if s.Isolation == nil {
		s.Isolation = isolation.Span{}
	}
	if s.Recall == nil {
		s.Recall = recall.BM25{}
	}
	if s.Mode != Tiered && s.Mode != RAG && s.Mode != Flat {
		return s, fmt.Errorf("%q is not a mode; use tiered, rag or flat", s.Mode)
	}
	if t, scale := s.Gate.Temperature, s.Gate.Scale; !(t >= 0.01 && t <= 100 && scale >= 0.01 && scale <= 100) {
		return s, fmt.Errorf("the gate's temperature and scale must be from 0.01 to 100, not %g and %g", t, scale)
	}
	for i, b := range []struct{ budget, pool int }{{s.L1, e.options.L1}, {s.L2, e.options.L2}} {
		switch {
		case b.budget < 0 || b.budget > window:
			return s, fmt.Errorf("an L%d budget of %d tokens does not fit the model's window of %d; lower --l%[1]d", i+1, b.budget, window)
		case b.budget > b.pool:
			return s, fmt.Errorf("an L%d budget of %d tokens does not fit the engine's pool of %d; raise Options.L%[1]d", i+1, b.budget, b.pool)
		}
	}
	return s, nil
}
