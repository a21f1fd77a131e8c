// Package engine answers questions about texts of any length from a KV cache that is divided by
// authority: commands (L1), active data (L2) and cold data (L3).
//
// Open loads a model. A Workspace holds records, and each Ask is one turn over them. Generate is
// plain completion. The package knows nothing of assembly or of how a GPU is driven.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/divkv/divkv/engine/internal/contrast"
	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/models"
	"github.com/divkv/divkv/tokenizer"
)

var (
	// ErrFault is in the error of a request that the device or its memory failed. The cache is then
	// empty, and the engine usable.
	ErrFault = errors.New("the engine failed")

	errClosed = errors.New("the engine is closed")
)

// Engine is a loaded model and its three pools. It is safe for concurrent use: requests that are
// generating at the same time share each step, and get the tokens that they would get alone.
type Engine struct {
	options    Options // with its defaults filled in
	checkpoint *models.Checkpoint
	config     models.Config
	tokenizer  *tokenizer.Tokenizer
	stop       []int32
	positions  int
	dataPath   string // the adapter's digest, or empty
	// format is read on first use, so that a model whose template is refused can still Generate.
	format func() (*prompt.Format, error)

	calibration struct {
		sync.Mutex
		gates map[string]*contrast.Contrast
	}

	// working is held, before mu, by one prefill at a time, even while it lets decoding go on.
	working chan struct{}
	mu      sync.Mutex // guards all below, and the back end with them
	backend kernels.Backend
	cache   *kvcache.Cache
	runner  *runner.Runner
	frame   *kvcache.Segment // nil until data is first encoded
	worker  context.Context  // of the request that holds working, or nil
	streams []*stream
	rows    []*runner.Row
	arrears map[kvcache.Key]arrear
	faults  int
	closed  bool
}

// Open loads a model, and downloads it first if it must.
func Open(ctx context.Context, options Options) (*Engine, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	backend, err := openBackend(options.Device, options.Threads)
	if err != nil {
		return nil, err
	}
	if p := options.Probe; p != nil && p.Wrap != nil {
		backend = p.Wrap(backend)
	}
	return open(ctx, options, backend)
}

// open takes over the back end.
func open(ctx context.Context, options Options, backend kernels.Backend) (_ *Engine, err error) {
	e := &Engine{backend: backend, working: make(chan struct{}, 1), arrears: map[kvcache.Key]arrear{}}
	e.calibration.gates = map[string]*contrast.Contrast{}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close())
		}
	}()
	if e.checkpoint, err = openModel(ctx, &options); err != nil {
		return nil, err
	}
	e.checkpoint.Stretch(max(options.L1, options.L2, options.SizeFor.L1+options.SizeFor.L2))
	e.config = e.checkpoint.Config()
	e.options = options.withDefaults(e.config.Window)
	e.format = sync.OnceValues(func() (*prompt.Format, error) {
		template, err := e.checkpoint.Template()
		if err != nil {
			return nil, err
		}
		return prompt.New(e.tokenizer, template)
	})

	var loading sync.WaitGroup
	var tokenizerErr error
	loading.Go(func() {
		e.tokenizer, tokenizerErr = e.checkpoint.Tokenizer()
		e.stop = e.checkpoint.Stop()
	})
	err = e.load(ctx)
	loading.Wait()
	if err = cmp.Or(err, tokenizerErr); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Engine) load(ctx context.Context) (err error) {
	o, c := &e.options, e.config
	pools, err := o.pools(c)
	if err != nil {
		return err
	}
	pools.Abandoned = e.abandoned
	if e.cache, err = kvcache.New(e.backend, pools); err != nil {
		return err
	}
	e.positions = min(c.Window, o.L1+pools.L2.Pages*kernels.PageTokens)
	if o.Probe != nil && o.Probe.Synthetic && !c.AbsolutePositions {
		e.positions = max(e.positions, o.L1, o.L2)
	}
	adapter, err := e.openDataPath()
	if err != nil {
		return err
	}
	e.runner, err = runner.New(ctx, e.checkpoint, e.backend, e.cache, runner.Config{
		Weights: o.Weights, Batch: o.Batch, Runs: maxSpans(o.L2) + runsBesideSpans, Positions: e.positions, DataPath: adapter, Trace: o.Trace,
	})
	return err
}

// Close ends the requests that are running, and frees the model and the pools.
func (e *Engine) Close() (err error) {
	e.mu.Lock()
	closed := e.closed
	e.closed = true
	e.endAll(errClosed)
	e.mu.Unlock()
	if closed {
		return nil
	}
	e.working <- struct{}{}
	defer func() { <-e.working }()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cache != nil {
		err = e.cache.Close()
	}
	err = errors.Join(err, e.backend.Close())
	if e.checkpoint != nil {
		err = errors.Join(err, e.checkpoint.Close())
	}
	return err
}

// Info describes an open engine.
type Info struct {
	Model  string
	Random bool // the weights are seeded noise, so only costs mean anything
	// DataPath is the digest of the adapter on data tokens, or empty if there is none.
	DataPath string
	Config   models.Config
	Cost     models.Cost
	Backend  kernels.Info
	// KV and RestingKV are the pages of L1 and L2, and of L3.
	KV, RestingKV kernels.Layout
}

// Info describes the engine.
func (e *Engine) Info() Info {
	layout := e.cache.Attended()[0].Layout
	resting := layout
	resting.Type = e.options.RestingKV
	return Info{
		Model: e.options.Model, Random: e.checkpoint.Synthetic(), DataPath: e.dataPath, Config: e.config, Cost: e.runner.Cost(),
		Backend: e.backend.Info(), KV: layout, RestingKV: resting,
	}
}

// ModelHash identifies the model's weights. The first call may read all of them.
func (e *Engine) ModelHash() (string, error) { return e.checkpoint.Hash() }

// Tokenizer returns the model's tokenizer.
func (e *Engine) Tokenizer() *tokenizer.Tokenizer { return e.tokenizer }

// locked runs work that uses the back end. When pages are short, it first lets running requests
// finish. After a fault it empties the cache, so that the next request starts from text.
func (e *Engine) locked(ctx context.Context, work func() error) error {
	select {
	case e.working <- struct{}{}:
		defer func() { <-e.working }()
	case <-ctx.Done():
		return ctx.Err()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.worker = ctx
	defer func() { e.worker = nil }()
	for {
		if e.closed {
			return errClosed
		}
		e.runner.Pause, e.runner.Shared = e.pause, len(e.streams) > 0
		err := work()
		switch {
		case err == nil, errors.Is(err, errClosed), errors.Is(err, ErrFault), ctx.Err() != nil && errors.Is(err, ctx.Err()):
			return err
		case !errors.Is(err, kvcache.ErrFull):
			return e.fault(err)
		case len(e.streams) == 0:
			return fmt.Errorf("%w; raise its size, or lower -n", err)
		}
		if err := e.awaitRoom(ctx); err != nil {
			return err
		}
	}
}

// abandoned reports whether every request that the back end is working for has been cancelled.
func (e *Engine) abandoned() bool {
	return (e.worker == nil || e.worker.Err() != nil) && !slices.ContainsFunc(e.streams, func(s *stream) bool { return s.ctx.Err() == nil })
}

// briefly runs work that needs no step and no free page, and so waits for no prefill to end.
func (e *Engine) briefly(work func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errClosed
	}
	e.cache.Await() // a paused prefill may be paging in
	if err := work(); err != nil {
		return e.fault(err)
	}
	return nil
}

func (e *Engine) fault(cause error) error {
	e.faults++
	cause = fmt.Errorf("%w: %w", ErrFault, cause)
	e.endAll(cause)
	if e.frame != nil {
		e.frame.Release()
		e.frame = nil
	}
	e.cache.Await()
	_ = e.backend.Sync() // what else failed follows from the cause
	if err := e.cache.Repair(); err != nil {
		return fmt.Errorf("%w (and the pools could not be repaired: %w)", cause, err)
	}
	return cause
}
