package engine

import (
	"fmt"
	"time"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// plan is how each span of a view is encoded, and so what its cache key is.
type plan struct {
	view    []span
	keys    []kvcache.Key
	origins []int   // 0 unless positions are absolute
	sees    [][]int // earlier spans
	// cached is false for a span that is scratch, or saw scratch. archives says which may be archived too.
	cached, archives []bool

	archived   [][]byte // KV that was fetched for it, or nil
	fetchTime  time.Duration
	unarchived []kvcache.Key // what the archive lacks, once it has been brought
}

// arithmetic names the types that the weights are computed in.
func (e *Engine) arithmetic() string { return e.runner.Cost().Types }

// frame returns what a span is encoded after. History is no document, and so has no heading.
func (w *Workspace) frame(s *span) []int32 {
	if s.Turn > 0 {
		return w.format.Frame[:w.format.Opening]
	}
	return w.format.Frame
}

// plan plans spans that stand at the positions. With no positions, each is encoded alone.
func (w *Workspace) plan(view []span, positions []int) *plan {
	e, n := w.engine, len(view)
	p := &plan{view: view, keys: make([]kvcache.Key, n), origins: make([]int, n), sees: make([][]int, n), cached: make([]bool, n), archives: make([]bool, n), archived: make([][]byte, n)}
	texts := make([]record.Span, n)
	for i, s := range view {
		texts[i] = s.Span
	}
	for i, s := range view {
		if e.config.AbsolutePositions && positions != nil {
			p.origins[i] = positions[i]
		}
		recipe := kvcache.Recipe{Tenant: w.settings.Tenant, Model: w.model + " " + e.arithmetic(), Frame: w.frame(&s), Origin: p.origins[i], Tokens: s.tokens}
		if e.dataPath != "" {
			recipe.DataPath = fmt.Sprint(e.dataPath, s.edited)
		}
		p.cached[i] = !s.scratch
		for earlier := 0; earlier < i && positions != nil; earlier++ {
			// A reply sees the message that it answers, so that the two read as dialogue.
			if s.Turn > 0 && s.Turn == view[earlier].Turn || w.settings.Isolation.Sees(texts, i, earlier) {
				p.sees[i], recipe.Seen = append(p.sees[i], earlier), append(recipe.Seen, p.keys[earlier])
				p.cached[i] = p.cached[i] && p.cached[earlier]
			}
		}
		p.keys[i] = e.cache.Key(recipe)
	}
	return p
}
