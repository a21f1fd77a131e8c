package engine

import (
	"context"
	"errors"
	"time"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

// Work is what the steps of one phase did. Bytes count each weight and each page once a step.
type Work struct {
	Steps int
	// Attention is the time spent in it. A GPU's calls return early, so there it stays 0.
	Attention                      time.Duration
	AttentionFLOPs, AttentionBytes int64
	WeightFLOPs, WeightBytes       int64
}

// Profiled is an engine that counts the work of its steps.
type Profiled struct {
	*Engine
	counter *counter
}

// OpenProfiled is Open for a Profiled engine.
func OpenProfiled(ctx context.Context, options Options) (*Profiled, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	backend, err := openBackend(options.Device, options.Threads)
	if err != nil {
		return nil, err
	}
	c := &counter{Backend: backend, timed: !backend.Info().GPU}
	switch b := backend.(type) {
	case kernels.GPU:
		backend = gpuCounter{c, b}
	case repacker:
		backend = repackingCounter{c, b}
	default:
		backend = c
	}
	e, err := open(ctx, options, backend)
	if err != nil {
		return nil, err
	}
	c.info = e.Info()
	return &Profiled{e, c}, nil
}

// TakeWork returns the work since it was last called.
func (p *Profiled) TakeWork() (prefill, decode Work) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.counter
	prefill, decode, c.prefill, c.decode = c.prefill, c.decode, Work{}, Work{}
	return prefill, decode
}

// Demote takes every idle span out of L2, so that the next turn pages its view in from L3.
func (p *Profiled) Demote(ctx context.Context) error {
	return p.locked(ctx, func() error {
		// Making room for more than the pool holds evicts all that can go, and reserves nothing.
		if _, err := p.cache.Reserve(kvcache.Data, (p.cache.L2.Pages()+1)*kernels.PageTokens); !errors.Is(err, kvcache.ErrFull) {
			return err
		}
		return nil
	})
}

// counter is a back end that counts what passes through it.
type counter struct {
	kernels.Backend
	info            Info
	timed           bool
	prefill, decode Work

	// Of the step that is running.
	work *Work
	// idle counts the layers that only stored their keys and values.
	idle int64
}

func (c *counter) Run(plan *kernels.Plan, body func()) error {
	c.work, c.idle = &c.prefill, 0
	if plan.Phase == kernels.Decode {
		c.work = &c.decode
	}
	if err := c.Backend.Run(plan, body); err != nil || c.info.Config.Layers == 0 {
		return err
	}
	var pairs, keys int64
	for _, s := range plan.Sequences {
		var seen int64
		for _, run := range plan.Runs[s.Run:][:s.Runs] {
			seen += int64(run.Len)
		}
		rows := int64(s.Rows)
		keys, pairs = keys+seen, pairs+rows*seen-rows*(rows-1)/2
	}
	config, cost, w, rows := c.info.Config, c.info.Cost, c.work, int64(len(plan.Tokens))
	layers, all := int64(config.Layers)-c.idle, int64(config.Layers)
	w.Steps++
	w.AttentionFLOPs += 4 * pairs * layers * int64(config.Heads*config.HeadDim)
	w.AttentionBytes += keys * layers * int64(c.info.KV.PageBytes()/kernels.PageTokens) / all
	flops, whole := cost.LayerFLOPs*layers/all, cost.LayerFLOPs+cost.HeadFLOPs
	if plan.Phase == kernels.Decode {
		flops = whole
	}
	w.WeightFLOPs += rows * flops
	w.WeightBytes += int64(float64(cost.WeightBytes) * (float64(flops) / float64(whole)))
	return nil
}

func (c *counter) Attend(dst, qkv kernels.Matrix, a kernels.Attention) {
	if dst.Rows == 0 {
		c.idle++
	}
	started := time.Now()
	c.Backend.Attend(dst, qkv, a)
	if c.timed {
		c.work.Attention += time.Since(started)
	}
}

// repacker is the faster way to load that package models looks for in a back end.
type repacker interface {
	Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error)
}

// repackingCounter keeps that way open, so that a profiled engine loads as fast as any other.
type repackingCounter struct {
	*counter
	repacker
}

// gpuCounter keeps a counted GPU a kernels.GPU.
type gpuCounter struct {
	*counter
	gpu kernels.GPU
}

func (g gpuCounter) AllocOn(index, size int) (kernels.Buffer, error) {
	return g.gpu.AllocOn(index, size)
}

func (g gpuCounter) Pin(part kernels.Buffer) error { return g.gpu.Pin(part) }
