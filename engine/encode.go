package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kernels"
)

// ErrNotReusable is the error of Encode when KV made ahead of time could not serve a turn.
var ErrNotReusable = errors.New("spans can be encoded ahead of time only in tiered mode, under span isolation, by a model with relative positions")

// Encode fills L3, and the archive, with the KV of the workspace's documents, in reading order, so
// that turns only page them in. It stops before it would evict its own work, and returns how many
// spans are left for their first recall. Answers are the same with or without it.
func (w *Workspace) Encode(ctx context.Context) (left int, err error) {
	e := w.engine
	if e == nil {
		return 0, errNoModel
	}
	if _, alone := w.settings.Isolation.(isolation.Span); !alone || w.settings.Mode != Tiered || e.config.AbsolutePositions {
		return 0, ErrNotReusable
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	documents, err := w.ledger.Documents(ctx, w.asker(), nil)
	if err != nil {
		return 0, err
	}
	stored, err := documents.In(ctx, record.L3)
	if err != nil {
		return 0, err
	}
	var spans []span
	pages := 0
	for _, one := range stored {
		s := w.newSpan(one)
		if pages += kernels.PagesFor(len(s.tokens)); pages > e.cache.L3.Pages() {
			break
		}
		spans = append(spans, s)
	}
	progress := Progress{Task: "encoding", Total: int64(countTokens(spans))}
	// A few spans fill the steps, and fit the smallest L2.
	for group := range slices.Chunk(spans, 4) {
		if err := w.encodeAlone(ctx, group...); err != nil {
			return 0, err
		}
		progress.Done += int64(countTokens(group))
		e.options.Progress(progress)
	}
	return len(stored) - len(spans), nil
}

// encodeAlone encodes spans outside any turn.
func (w *Workspace) encodeAlone(ctx context.Context, spans ...span) error {
	e, p := w.engine, w.plan(spans, nil)
	if err := w.fetch(ctx, p); err != nil {
		return err
	}
	err := e.locked(ctx, func() error {
		var held holds
		defer e.cache.Trim()
		defer held.release()
		defer e.cache.Await()
		_, err := (&encoding{Workspace: w, ctx: ctx, held: &held}).bring(p)
		return err
	})
	w.putInArchive(ctx, p.unarchived)
	return err
}
