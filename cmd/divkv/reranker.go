package main

import (
	"context"
	"sync"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/rerank"
)

func openReranker(ctx context.Context, c *console, model string, threads int) (*rerank.Policy, error) {
	defer c.endProgress()
	return rerank.Open(ctx, rerank.Options{Model: model, Threads: threads, Progress: func(file string, done, total int64) {
		c.progress(engine.Progress{Task: file, Done: done, Total: total, Bytes: true})
	}})
}

// lazyReranker loads its model when there are first two spans to choose between, so that a short
// text needs no download.
type lazyReranker struct {
	open func(context.Context) (*rerank.Policy, error)
	// warn, if set, hears why the model did not load, and BM25 then ranks alone.
	warn func(error)

	mu     sync.Mutex
	policy recall.Policy
}

func (l *lazyReranker) Rank(ctx context.Context, query string, index recall.Index, limit int) ([]recall.Hit, error) {
	l.mu.Lock()
	loaded := l.policy != nil
	l.mu.Unlock()
	if !loaded {
		if hits, err := index.Search(ctx, query, 2); err != nil || len(hits) < 2 {
			return hits, err
		} else if err := l.load(ctx); err != nil {
			return nil, err
		}
	}
	return l.policy.Rank(ctx, query, index, limit)
}

func (l *lazyReranker) load(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.policy != nil {
		return nil
	}
	switch policy, err := l.open(ctx); {
	case err == nil:
		l.policy = policy
	case l.warn == nil || ctx.Err() != nil:
		return err
	default:
		l.warn(err)
		l.policy = recall.BM25{}
	}
	return nil
}

// loaded returns the cross-encoder, or nil.
func (l *lazyReranker) loaded() *rerank.Policy {
	policy, _ := l.policy.(*rerank.Policy)
	return policy
}

func (l *lazyReranker) close() {
	if policy := l.loaded(); policy != nil {
		_ = policy.Close() // it was only read
	}
}
