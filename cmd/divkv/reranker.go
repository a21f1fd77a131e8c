package main

import (
	"context"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/rerank"
)

// openReranker returns the library's default reranker, which has yet to load and may give way to
// BM25. One that the user asked for is loaded now, and never gives way.
func openReranker(ctx context.Context, c *console, model string, asked bool, threads int) (*rerank.Lazy, error) {
	if !asked && model == rerank.DefaultModel {
		warn := func(message string) { c.warnf("%s", message) }
		return engine.DefaultSettings(engine.Options{Threads: threads, Progress: c.progress}, warn).Recall.(*rerank.Lazy), nil
	}
	defer c.endProgress()
	reranker := rerank.NewLazy(rerank.Options{Model: model, Threads: threads, Progress: func(file string, done, total int64) {
		c.progress(engine.Progress{Task: file, Done: done, Total: total, Bytes: true})
	}}, nil)
	return reranker, reranker.Load(ctx)
}
