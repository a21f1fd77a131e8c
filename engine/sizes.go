package engine

import (
	"cmp"

	"github.com/divkv/divkv/engine/internal/turn"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/models"
)

const (
	// poolTokens is the most that L1 and L2 hold by default, and flatTokens that of L1 for flat mode.
	poolTokens, flatTokens = 32 << 10, 128 << 10
	// residentTokens is how many tokens of idle spans stay in an L2 of the default size.
	residentTokens = 8 << 10
	// scratchPages is room in even the smallest L2 for the frame, a reader and an answer.
	scratchPages = 24
	// spareParts is how many parts of data a view may have beyond one for each page of L2's size.
	spareParts = 32
)

// sizes is what an engine allocates.
type sizes struct {
	cache     kvcache.Config
	resting   kernels.Layout
	view      turn.Pools
	positions int
}

// sizes returns those for a model, of options that have their defaults.
func (o Options) sizes(c models.Config) (s sizes, err error) {
	layout := kernels.Layout{Layers: c.Layers, KVHeads: c.KVHeads, HeadDim: c.HeadDim, Type: o.KV}
	s.resting = layout
	s.resting.Type = o.RestingKV
	for _, l := range []kernels.Layout{layout, s.resting} {
		if err := l.Check(); err != nil {
			return s, err
		}
	}
	wanted := o.SizeFor
	if wanted.Mode == Flat {
		wanted.L1 = max(wanted.L1, flatTokens)
	}
	l1, l2 := cmp.Or(o.L1, min(c.Window, max(poolTokens, wanted.L1+wanted.L2))), cmp.Or(o.L2, min(c.Window, max(poolTokens, wanted.L2)))
	s.view = turn.Pools{L1: l1, L2: l2, Parts: spareParts + l2/kernels.PageTokens, L3: int(o.L3 / int64(s.resting.PageBytes()))}

	commands := kernels.PagesFor(l1)
	if o.L1 == 0 { // for the copy of standing commands that is kept between turns
		commands += kernels.PagesFor(min(l1, residentTokens))
	}
	// Beside the parts of data, each of which may leave a page nearly empty, L2 has as much room again
	// for the frame, readers and their answers.
	active := 2*kernels.PagesFor(l2) + s.view.Parts + scratchPages
	s.cache = kvcache.Config{
		Layout: layout, Resting: o.RestingKV, Resident: cmp.Or(o.L2, min(l2, max(residentTokens, wanted.L2))),
		L1: kvcache.PoolConfig{Pages: commands, Place: o.Place.L1},
		L2: kvcache.PoolConfig{Pages: active, Place: o.Place.L2},
		L3: kvcache.PoolConfig{Pages: s.view.L3, Place: o.Place.L3},
	}
	s.positions = min(c.Window, l1+active*kernels.PageTokens)
	if o.Probe != nil && o.Probe.Synthetic && !c.AbsolutePositions {
		s.positions = max(s.positions, l1, l2)
	}
	return s, nil
}
