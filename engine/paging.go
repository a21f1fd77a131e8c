package engine

import (
	"context"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// encoding gathers all that one turn must encode, so that it shares steps. It runs under the
// engine's lock.
type encoding struct {
	*Workspace
	ctx  context.Context
	held *holds

	jobs  []runner.Job
	fresh []freshSpan // among the jobs
	// newFrame is among the jobs too. It becomes the engine's only once it is whole.
	newFrame *kvcache.Segment

	reused, pagedIn        int
	encodeTime, pagingTime time.Duration
}

type freshSpan struct {
	key     kvcache.Key
	segment *kvcache.Segment
	vetted  bool
}

func (b *encoding) add(s *kvcache.Sequence, tokens []int32) {
	b.jobs = append(b.jobs, runner.Job{Sequence: s, Tokens: tokens})
}

// plan returns each span's cache key, its position if that is absolute, and the earlier spans that
// it sees. The first span stands at position.
func (w *Workspace) plan(view []span, position int) (keys []kvcache.Key, origins []int, sees [][]int) {
	e, texts := w.engine, make([]record.Span, len(view))
	for i, s := range view {
		texts[i] = s.Span
	}
	keys, origins, sees = make([]kvcache.Key, len(view)), make([]int, len(view)), make([][]int, len(view))
	for i, s := range view {
		if e.config.AbsolutePositions {
			origins[i] = position
		}
		// The cache ends with the engine, so within it the model's name identifies the weights.
		recipe := kvcache.Recipe{
			Tenant: w.settings.Tenant, Model: e.options.Model + " " + e.runner.Cost().Types,
			DataPath: e.dataPath, Frame: w.format.Frame, Origin: origins[i], Tokens: s.tokens,
		}
		for earlier := range i {
			if w.settings.Isolation.Sees(texts, i, earlier) {
				sees[i], recipe.Seen = append(sees[i], earlier), append(recipe.Seen, keys[earlier])
			}
		}
		keys[i], position = e.cache.Key(recipe), position+len(s.tokens)
	}
	return keys, origins, sees
}

// bring returns the KV of the spans in L2, paged in or encoded, and runs the other jobs meanwhile.
func (b *encoding) bring(view []span, position int) ([]*kvcache.Segment, error) {
	cache, started := b.engine.cache, time.Now()
	keys, origins, sees := b.plan(view, position)
	found, err := cache.PageIn(keys)
	if err != nil {
		return nil, err
	}
	b.pagingTime += time.Since(started)
	segments := make([]*kvcache.Segment, len(view))
	for i, f := range found {
		if segments[i] = f.Segment; f.Segment != nil {
			*b.held = append(*b.held, f.Segment)
			b.reused += f.Segment.Room()
			if f.PagedIn {
				b.pagedIn += f.Segment.Room()
			}
		}
	}
	for i, s := range view {
		if segments[i] != nil {
			continue
		}
		if len(sees[i]) > 0 {
			// What a span sees must be as it will be on any later turn: here, and rounded.
			cache.Await()
			if cache.Rounds() {
				if err := b.flush(); err != nil {
					return nil, err
				}
			}
		}
		frame, err := b.frame()
		if err != nil {
			return nil, err
		}
		sequence := &kvcache.Sequence{Role: kvcache.Data, View: kvcache.View{kvcache.Whole(frame)}, Origin: origins[i]}
		for _, earlier := range sees[i] {
			sequence.View = append(sequence.View, kvcache.Whole(segments[earlier]))
		}
		if sequence.Own, err = b.held.reserve(cache, kvcache.Data, len(s.tokens)); err != nil {
			return nil, err
		}
		segments[i] = sequence.Own
		b.jobs = append(b.jobs, runner.Job{Sequence: sequence, Tokens: s.tokens, Edited: true})
		b.fresh = append(b.fresh, freshSpan{key: keys[i], segment: sequence.Own, vetted: s.vetted})
	}
	return segments, b.flush()
}

func (b *encoding) frame() (_ *kvcache.Segment, err error) {
	if b.engine.frame != nil {
		return b.engine.frame, nil
	}
	if b.newFrame == nil {
		if b.newFrame, err = b.held.reserve(b.engine.cache, kvcache.Data, len(b.format.Frame)); err != nil {
			return nil, err
		}
		b.add(&kvcache.Sequence{Role: kvcache.Data, Own: b.newFrame}, b.format.Frame)
	}
	return b.newFrame, nil
}

// flush encodes the jobs so far, files their spans, and waits for every copy.
func (b *encoding) flush() error {
	e, started := b.engine, time.Now()
	if err := e.runner.Encode(b.ctx, b.jobs...); err != nil {
		return err
	}
	encoded := time.Now()
	if b.newFrame != nil {
		e.frame = b.newFrame.Retain()
	}
	for _, f := range b.fresh {
		if err := e.cache.Keep(f.key, f.segment, f.vetted); err != nil {
			return err
		}
	}
	b.jobs, b.fresh, b.newFrame = nil, nil, nil
	e.cache.Await()
	err := e.backend.Sync()
	b.encodeTime, b.pagingTime = b.encodeTime+encoded.Sub(started), b.pagingTime+time.Since(encoded)
	return err
}
