package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/divkv/divkv/engine"
)

// tendEvery is how often idle workspaces are looked for, and pending revocations tried again.
const tendEvery = 10 * time.Second

// tender looks after the named workspaces between requests.
type tender struct {
	registry *registry
	tenants  []string
	idle     time.Duration // 0 for ever
	log      *slog.Logger
}

func (t *tender) run(ctx context.Context) {
	warn := func(message string, work func() error) {
		if err := contain(work); err != nil && ctx.Err() == nil {
			t.log.Warn(message, "cause", causeOf(err))
		}
	}
	for _, tenant := range t.tenants {
		warn("pending revocations could not be resumed", func() error { return t.resume(ctx, tenant) })
	}
	every := tendEvery
	if t.idle > 0 {
		every = max(min(every, t.idle/4), time.Millisecond)
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, w := range t.registry.all() {
			warn("a workspace could not be tended", func() error { return t.tend(ctx, w) })
		}
	}
}

// resume opens the workspaces that an earlier server left with revocations pending.
func (t *tender) resume(ctx context.Context, tenant string) error {
	r := t.registry
	if r.storage.Dir == "" {
		return nil
	}
	names, err := r.names(tenant)
	for _, name := range names {
		if !t.mayBePending(ctx, r.folder(tenant, name)) {
			continue
		}
		w, _, failure := r.find(tenant, name, false)
		if failure == nil {
			_, failure = r.enter(ctx, w, changing, func() error { return t.retry(ctx, w) })
		}
		err = errors.Join(err, failure)
	}
	return err
}

// mayBePending looks at a stored workspace without a model or a lock.
func (t *tender) mayBePending(ctx context.Context, dir string) bool {
	w, err := engine.OpenWorkspace(ctx, engine.Storage{Dir: dir, Key: t.registry.storage.Key, KeyIfNeeded: true, ReadOnly: true})
	if err != nil {
		return ctx.Err() == nil
	}
	defer w.Close()
	entries, err := w.Pending(ctx)
	return entries > 0 || err != nil
}

// retry tries again what the stores have yet to delete.
func (t *tender) retry(ctx context.Context, w *named) error {
	if _, err := w.workspace.Revoke(ctx); err != nil {
		return err
	}
	return t.registry.follow(ctx, w)
}

func (t *tender) tend(ctx context.Context, w *named) error {
	r := t.registry
	idle := func() bool { return t.idle > 0 && time.Since(time.Unix(0, w.used.Load())) >= t.idle }
	if !idle() && w.pending.Load() == 0 || !w.gate.TryAcquire(whole) {
		return nil
	}
	defer w.gate.Release(whole)
	switch {
	case w.closed:
	case w.workspace != nil && (w.deleted || idle() && r.storage.Dir == ""):
		return r.delete(ctx, w)
	case w.workspace != nil && w.countPending(ctx) == nil && w.pending.Load() > 0:
		return t.retry(ctx, w)
	case idle():
		return r.close(w)
	}
	return nil
}

// closeAll ends the workspaces. One in memory takes its KV out of the archive, since nothing could revoke that later.
func (t *tender) closeAll(ctx context.Context) (err error) {
	r := t.registry
	for _, w := range r.all() {
		if w.workspace != nil && r.storage.Dir == "" && (r.storage.SharedArchive != nil || w.pending.Load() > 0) {
			err = errors.Join(err, r.delete(ctx, w))
		}
		if pending := w.pending.Load(); pending > 0 {
			w.deleted = false // its folder has the list
			t.log.Warn("revocations are still pending", "entries", pending, "remembered", r.storage.Dir != "")
		}
		if !w.closed {
			err = errors.Join(err, r.close(w))
		}
	}
	return err
}
