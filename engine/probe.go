package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

func init() { probe.Inside = func(e any) probe.Engine { return inside{e.(*Engine)} } }

// inside implements probe.Engine.
type inside struct{ *Engine }

func (e inside) WithBackend(ctx context.Context, use func(kernels.Backend) error) error {
	return e.locked(ctx, func() error { return use(e.backend) })
}

func (e inside) Demote(ctx context.Context) error {
	return e.locked(ctx, func() error {
		// Making room for more than the pool holds evicts all that can go, and reserves nothing.
		if _, err := e.cache.Reserve(kvcache.Data, (e.cache.L2.Pages()+1)*kernels.PageTokens); !errors.Is(err, kvcache.ErrFull) {
			return err
		}
		return nil
	})
}

// sceneProbe implements probe.Probe.
type sceneProbe struct {
	engine *Engine
	scene  probe.Scene
	rng    *rand.Rand
	rows   []*runner.Row
	depth  int // of each row's own segment
	cold   []kvcache.Key
	held   holds
}

func (e inside) NewProbe(ctx context.Context, scene probe.Scene) (probe.Probe, error) {
	scene.Sequences = cmp.Or(scene.Sequences, 1)
	reach := scene.Active + scene.Room
	if scene.Mode == probe.Flat {
		reach += scene.Cold
	}
	switch {
	case scene.Mode != probe.Tiered && scene.Mode != probe.Flat:
		return nil, fmt.Errorf("a scene is tiered or flat, not %q", scene.Mode)
	case scene.Active < 0 || scene.Cold < 0 || scene.Room < 1 || scene.Sequences < 1 || scene.Sequences > e.options.Batch:
		return nil, fmt.Errorf("no scene has %+v, in batches of %d", scene, e.options.Batch)
	case reach > e.positions:
		return nil, fmt.Errorf("the scene reaches position %d, and the engine has %d", reach, e.positions)
	}
	p := &sceneProbe{engine: e.Engine, scene: scene, rng: rand.New(rand.NewPCG(scene.Seed, 1))}
	err := e.locked(ctx, func() error {
		err := p.build(ctx)
		if err != nil {
			p.release()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *sceneProbe) build(ctx context.Context) error {
	e, scene := p.engine, p.scene
	// A real page is encoded where each row will be written anyway, so the scene needs no extra room.
	seed := func(role kvcache.Role, own *kvcache.Segment, tokens int) error {
		if tokens == 0 {
			return nil
		}
		job := runner.Job{Sequence: &kvcache.Sequence{Role: role, Own: own}, Tokens: p.tokens(min(tokens, kernels.PageTokens))}
		err := e.runner.Encode(ctx, job)
		e.cache.Fill(own, own)
		return err
	}
	var page *kvcache.Segment
	for range scene.Sequences {
		row := &runner.Row{Sampling: kernels.Sampling{TopP: 1, Penalty: 1}}
		p.rows = append(p.rows, row)
		s := &row.Sequence
		var err error
		if scene.Mode == probe.Flat {
			s.Role, p.depth = kvcache.Command, scene.Active+scene.Cold
			if s.Own, err = p.held.reserve(e.cache, s.Role, p.depth+scene.Room); err != nil {
				return err
			}
			if err := seed(s.Role, s.Own, p.depth); err != nil {
				return err
			}
			continue
		}
		s.Role = kvcache.Reader
		if s.Own, err = p.held.reserve(e.cache, s.Role, max(scene.Room, kernels.PageTokens)); err != nil {
			return err
		}
		page = s.Own
		if err := seed(kvcache.Data, page, kernels.PageTokens); err != nil {
			return err
		}
		for left := scene.Active; left > 0; left = scene.Active - s.View.Len() {
			role, size := kvcache.Data, spanTokens
			if len(s.View) == 0 {
				role, size = kvcache.Command, kernels.PageTokens
			}
			segment, err := p.held.reserve(e.cache, role, min(size, left))
			if err == nil && role == kvcache.Command {
				err = seed(role, segment, segment.Room())
			} else if err == nil {
				e.cache.Fill(segment, page)
			}
			if err != nil {
				return err
			}
			s.View = append(s.View, kvcache.Part{Segment: segment, Len: segment.Room(), Gated: role == kvcache.Data})
		}
		row.Mass = make([]float64, len(s.View))
	}
	if scene.Mode == probe.Tiered {
		if err := p.buildCold(ctx, page); err != nil {
			return err
		}
	}
	return e.backend.Sync()
}

// buildCold sends spans to L3 the way that real ones go there.
func (p *sceneProbe) buildCold(ctx context.Context, page *kvcache.Segment) error {
	cache := p.engine.cache
	if need, room := kernels.PagesFor(p.scene.Cold), cache.L3.Pages()-cache.L3.Used(); need > room {
		return fmt.Errorf("the L3 %w: it has room for %d more tokens, and %d are needed", kvcache.ErrFull, room*kernels.PageTokens, p.scene.Cold)
	}
	for left := p.scene.Cold; left > 0 && ctx.Err() == nil; left -= spanTokens {
		segment, err := cache.Reserve(kvcache.Data, min(left, spanTokens))
		if err != nil {
			return err
		}
		// No text has these keys: the model is not one, and the address sets probes apart.
		key := cache.Key(kvcache.Recipe{Model: fmt.Sprintf("synthetic %p", p), Origin: left})
		p.cold = append(p.cold, key)
		cache.Fill(segment, page)
		err = cache.Keep(key, segment, false)
		cache.Demote(key)
		segment.Release()
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *sceneProbe) tokens(n int) []int32 {
	tokens := make([]int32, n)
	for i := range tokens {
		tokens[i] = p.rng.Int32N(int32(p.engine.config.Vocabulary))
	}
	return tokens
}

// measure times work, on rows that stand where the scene left them.
func (p *sceneProbe) measure(ctx context.Context, work func() error) (took time.Duration, err error) {
	if p.rows == nil {
		return 0, errors.New("the probe is closed")
	}
	err = p.engine.locked(ctx, func() error {
		for _, row := range p.rows {
			row.Sequence.Len = p.depth
		}
		started := time.Now()
		err := work()
		took = time.Since(started)
		return cmp.Or(err, ctx.Err()) // which may have cut a wait short
	})
	return took, err
}

func (p *sceneProbe) fits(tokens int) error {
	if tokens < 1 || tokens > p.scene.Room {
		return fmt.Errorf("the scene has room for 1 to %d tokens, not %d", p.scene.Room, tokens)
	}
	return nil
}

func (p *sceneProbe) Prefill(ctx context.Context, tokens int) (time.Duration, error) {
	if err := p.fits(tokens); err != nil {
		return 0, err
	}
	prompt := p.tokens(tokens)
	return p.measure(ctx, func() error {
		if err := p.engine.runner.Encode(ctx, runner.Job{Sequence: &p.rows[0].Sequence, Tokens: prompt[:tokens-1]}); err != nil {
			return err
		}
		p.rows[0].Token = prompt[tokens-1]
		return p.engine.runner.Decode(p.rows[:1])
	})
}

func (p *sceneProbe) Decode(ctx context.Context, steps int) (time.Duration, error) {
	if err := p.fits(steps); err != nil {
		return 0, err
	}
	return p.measure(ctx, func() error {
		for range steps {
			if err := cmp.Or(ctx.Err(), p.engine.runner.Decode(p.rows)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *sceneProbe) PageIn(ctx context.Context, tokens int) (took time.Duration, bytes int64, err error) {
	err = p.withCold(ctx, tokens, func(view kvcache.View, paging time.Duration) error {
		took = paging
		for _, part := range view {
			bytes += int64(kernels.PagesFor(part.Len) * p.engine.cache.L3.PageBytes())
		}
		return nil
	})
	return took, bytes, err
}

func (p *sceneProbe) Turn(ctx context.Context, paged, read, steps int) (t probe.Timing, err error) {
	if err := cmp.Or(p.fits(read), p.fits(steps), p.fits(read+steps)); err != nil {
		return t, err
	}
	prompt := p.tokens(read)
	err = p.withCold(ctx, paged, func(cold kvcache.View, paging time.Duration) error {
		r, row := p.engine.runner, *p.rows[0]
		row.Sequence.View = slices.Concat(row.Sequence.View, cold)
		if reach := row.Sequence.View.Len() + read + steps; reach > p.engine.positions {
			return fmt.Errorf("the turn reaches position %d, and the engine has %d", reach, p.engine.positions)
		}
		row.Token, row.Mass = prompt[read-1], make([]float64, len(row.Sequence.View))
		rows, started := []*runner.Row{&row}, time.Now()
		err := r.Encode(ctx, runner.Job{Sequence: &row.Sequence, Tokens: prompt[:read-1]})
		var reading time.Duration
		for step := 0; step <= steps && err == nil; step++ {
			if err = cmp.Or(ctx.Err(), r.Decode(rows)); step == 0 {
				reading = time.Since(started)
			}
		}
		t.FirstToken, t.Decode = paging+reading, time.Since(started)-reading
		return err
	})
	return t, err
}

// withCold pages spans in for the time of use, and tells it how long that took.
func (p *sceneProbe) withCold(ctx context.Context, tokens int, use func(kvcache.View, time.Duration) error) error {
	spans, cache := (tokens+spanTokens-1)/spanTokens, p.engine.cache
	if spans < 1 || spans > len(p.cold) {
		return fmt.Errorf("cannot page in %d tokens from %d cold spans", tokens, len(p.cold))
	}
	var keys []kvcache.Key
	for _, i := range p.rng.Perm(len(p.cold))[:spans] {
		keys = append(keys, p.cold[i])
	}
	_, err := p.measure(ctx, func() error {
		started := time.Now()
		found, err := cache.PageIn(keys)
		if err != nil {
			return err
		}
		cache.Await()
		err = p.engine.backend.Sync()
		took := time.Since(started)
		var view kvcache.View
		for i, f := range found {
			if !f.PagedIn {
				err = cmp.Or(err, errors.New("the scene's cold KV was evicted"))
				continue
			}
			view = append(view, kvcache.Part{Segment: f.Segment, Len: f.Segment.Room(), Gated: true})
			defer cache.Demote(keys[i])
			defer f.Segment.Release()
		}
		if err != nil {
			return err
		}
		return use(view, took)
	})
	return err
}

func (p *sceneProbe) Close() {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	p.release()
}

func (p *sceneProbe) release() {
	p.held.release()
	for _, key := range p.cold {
		p.engine.cache.Forget(key)
	}
	p.rows, p.cold = nil, nil
}
