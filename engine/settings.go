package engine

import (
	"cmp"
	"fmt"

	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/upkeep"
	"github.com/divkv/divkv/kernels"
)

func (e *Engine) settle(s Settings) (Settings, error) {
	if err := s.Check(); err != nil {
		return s, err
	}
	window := e.config.Window
	s = s.Or(Settings{L1: min(window/4, 8<<10, e.options.L1), L2: min(window/2, 1<<10, e.options.L2), Span: spanTokens})
	s.Mode, s.Verify = cmp.Or(s.Mode, Tiered), cmp.Or(s.Verify, VerifyOff)
	s.Gate = kernels.Gate{Temperature: cmp.Or(s.Gate.Temperature, 1), Scale: cmp.Or(s.Gate.Scale, 1)}
	if s.Isolation == nil {
		s.Isolation = isolation.Span{}
	}
	if s.Recall == nil {
		s.Recall = recall.BM25{}
	}
	if s.Upkeep == nil {
		s.Upkeep = upkeep.Attended{}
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
