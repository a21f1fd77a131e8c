package engine

import (
	"context"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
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

	reused, pagedIn, fromArchive int
	encodeTime, pagingTime       time.Duration
}

type freshSpan struct {
	index   int // in the plan
	segment *kvcache.Segment
}

func (b *encoding) add(s *kvcache.Sequence, tokens []int32) {
	b.jobs = append(b.jobs, runner.Job{Sequence: s, Tokens: tokens})
}

// bring returns the KV of the spans in L2, paged in or encoded, and runs the other jobs meanwhile.
func (b *encoding) bring(p *plan) ([]*kvcache.Segment, error) {
	segments, err := b.pageIn(p)
	if err != nil {
		return nil, err
	}
	cache, sees := b.engine.cache, p.sees
	for i, s := range p.view {
		if segments[i] != nil {
			continue
		}
		if len(sees[i]) > 0 {
			// What a span sees must be as it will be on any later turn: here, and rounded.
			cache.Await()
			if cache.Rounds() {
				if err := b.flush(p); err != nil {
					return nil, err
				}
			}
		}
		frame, err := b.encodedFrame()
		if err != nil {
			return nil, err
		}
		sequence := &kvcache.Sequence{Role: kvcache.Data, Origin: p.origins[i]}
		if n := len(b.frame(&s)); n > 0 {
			sequence.View = kvcache.View{{Segment: frame, Len: n}}
		}
		for _, earlier := range sees[i] {
			sequence.View = append(sequence.View, kvcache.Whole(segments[earlier]))
		}
		if sequence.Own, err = b.held.reserve(cache, kvcache.Data, len(s.tokens)); err != nil {
			return nil, err
		}
		if segments[i] = sequence.Own; b.archive != nil {
			cache.Clear(sequence.Own)
		}
		first, end := s.edited[0], s.edited[1]
		if first == end {
			first, end = len(s.tokens), len(s.tokens)
		}
		b.jobs = append(b.jobs,
			runner.Job{Sequence: sequence, Tokens: s.tokens[:first], Observe: s.observe},
			runner.Job{Sequence: sequence, Tokens: s.tokens[first:end], Observe: s.observe, Edited: true},
			runner.Job{Sequence: sequence, Tokens: s.tokens[end:], Observe: s.observe})
		if p.cached[i] {
			b.fresh = append(b.fresh, freshSpan{index: i, segment: sequence.Own})
		}
	}
	return segments, b.flush(p)
}

// pageIn returns the spans that the cache or the archive has, and nil for the others.
func (b *encoding) pageIn(p *plan) ([]*kvcache.Segment, error) {
	cache, started := b.engine.cache, time.Now()
	keys := slices.Clone(p.keys)
	for i, s := range p.view {
		if !p.cached[i] || s.observe != nil {
			keys[i] = kvcache.Key{} // which names nothing
		} else if p.archived[i] != nil {
			if err := cache.Import(keys[i], len(s.tokens), p.archived[i], s.Trusted); err != nil {
				return nil, err
			}
		}
	}
	found, err := cache.PageIn(keys)
	b.pagingTime += time.Since(started)
	segments := make([]*kvcache.Segment, len(keys))
	for i, f := range found {
		if segments[i] = f.Segment; f.Segment == nil {
			continue
		}
		*b.held = append(*b.held, f.Segment)
		b.reused += f.Segment.Room()
		if f.PagedIn {
			b.pagedIn += f.Segment.Room()
		}
		if p.archived[i] != nil {
			b.fromArchive += f.Segment.Room()
		}
	}
	return segments, err
}

func (b *encoding) encodedFrame() (_ *kvcache.Segment, err error) {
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
func (b *encoding) flush(p *plan) error {
	e, started := b.engine, time.Now()
	if err := e.runner.Encode(b.ctx, b.jobs...); err != nil {
		return err
	}
	encoded := time.Now()
	if b.newFrame != nil {
		e.frame = b.newFrame.Retain()
	}
	for _, f := range b.fresh {
		if err := e.cache.Keep(p.keys[f.index], f.segment, p.view[f.index].Trusted); err != nil {
			return err
		}
		if p.archives[f.index] {
			p.unarchived = append(p.unarchived, p.keys[f.index])
		}
	}
	b.jobs, b.fresh, b.newFrame = nil, nil, nil
	e.cache.Await()
	err := e.backend.Sync()
	b.encodeTime, b.pagingTime = b.encodeTime+encoded.Sub(started), b.pagingTime+time.Since(encoded)
	return err
}
