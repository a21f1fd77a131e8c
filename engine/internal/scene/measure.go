package scene

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/internal/schedule"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/internal/probe"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

// measure times work, on rows that stand where the scene left them.
func (p *stage) measure(ctx context.Context, work func() error) (took time.Duration, err error) {
	if p.rows == nil {
		return 0, errors.New("the probe is closed")
	}
	err = p.engine.Scheduler.Between(ctx, func(schedule.Machine) error {
		for _, row := range p.rows {
			row.Sequence.Len = p.depth
		}
		started := time.Now()
		err := work()
		took = time.Since(started)
		if err != nil {
			return err
		}
		return ctx.Err() // which may have cut a wait short
	})
	return took, err
}

func (p *stage) fits(counts ...int) error {
	for _, tokens := range counts {
		if tokens < 1 || tokens > p.scene.Room {
			return fmt.Errorf("the scene has room for 1 to %d tokens, not %d", p.scene.Room, tokens)
		}
	}
	return nil
}

func (p *stage) decode(ctx context.Context, rows []*runner.Row) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.machine.Runner.Decode(rows)
}

func (p *stage) Prefill(ctx context.Context, tokens int) (time.Duration, error) {
	if err := p.fits(tokens); err != nil {
		return 0, err
	}
	prompt := p.tokens(tokens)
	return p.measure(ctx, func() error {
		if err := p.machine.Runner.Encode(ctx, runner.Job{Sequence: &p.rows[0].Sequence, Tokens: prompt[:tokens-1]}); err != nil {
			return err
		}
		p.rows[0].Token = prompt[tokens-1]
		return p.machine.Runner.Decode(p.rows[:1])
	})
}

func (p *stage) Decode(ctx context.Context, steps int) (time.Duration, error) {
	if err := p.fits(steps); err != nil {
		return 0, err
	}
	return p.measure(ctx, func() error {
		for range steps {
			if err := p.decode(ctx, p.rows); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *stage) PageIn(ctx context.Context, tokens int) (took time.Duration, bytes int64, err error) {
	err = p.withCold(ctx, tokens, func(view kvcache.View, paging time.Duration) error {
		took = paging
		for _, part := range view {
			bytes += int64(kernels.PagesFor(part.Len) * p.machine.Cache.L3.PageBytes())
		}
		return nil
	})
	return took, bytes, err
}

func (p *stage) Turn(ctx context.Context, paged, read, steps int) (t probe.Timing, err error) {
	if err := p.fits(read, steps, read+steps); err != nil {
		return t, err
	}
	prompt := p.tokens(read)
	err = p.withCold(ctx, paged, func(cold kvcache.View, paging time.Duration) error {
		r, row := p.machine.Runner, *p.rows[0]
		row.Sequence.View = slices.Concat(row.Sequence.View, cold)
		if reach := row.Sequence.View.Len() + read + steps; reach > p.engine.Positions {
			return fmt.Errorf("the turn reaches position %d, and the engine has %d", reach, p.engine.Positions)
		}
		row.Token, row.Mass = prompt[read-1], make([]float64, len(row.Sequence.View))
		rows, started := []*runner.Row{&row}, time.Now()
		err := r.Encode(ctx, runner.Job{Sequence: &row.Sequence, Tokens: prompt[:read-1]})
		var reading time.Duration
		for step := 0; step <= steps && err == nil; step++ {
			if err = p.decode(ctx, rows); step == 0 {
				reading = time.Since(started)
			}
		}
		t.FirstToken, t.Decode = paging+reading, time.Since(started)-reading
		return err
	})
	return t, err
}

// withCold pages spans in for the time of use, and tells it how long that took.
func (p *stage) withCold(ctx context.Context, tokens int, use func(kvcache.View, time.Duration) error) error {
	spans, cache := (tokens+setting.MaxSpan-1)/setting.MaxSpan, p.machine.Cache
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
		err = p.machine.Backend.Sync()
		took := time.Since(started)
		var view kvcache.View
		for i, f := range found {
			if !f.PagedIn {
				err = errors.New("the scene's cold KV was evicted")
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
