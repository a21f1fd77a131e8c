package server

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// queue bounds the requests that the server holds, and the work that runs at once. Pages are the
// engine's to reserve: work that has a slot may still wait there for room.
type queue struct {
	places, slots chan struct{}
	// pace is a moving average of how long a slot is held.
	pace atomic.Int64
}

func newQueue(running, waiting int) *queue {
	return &queue{places: make(chan struct{}, running+waiting), slots: make(chan struct{}, running)}
}

// join takes a place, if there is one.
func (q *queue) join() (leave func(), err error) {
	select {
	case q.places <- struct{}{}:
		return func() { <-q.places }, nil
	default:
		return nil, refuse(http.StatusTooManyRequests, "queue_full", "the queue is full: %d requests are running or waiting",
			cap(q.places))
	}
}

// holding waits for one of a channel's places, in the order of arrival, and does the work in it.
func holding(ctx context.Context, places chan struct{}, work func() error) error {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryAfter estimates the seconds until a place is free.
func (q *queue) retryAfter() int {
	return min(1+int(time.Duration(q.pace.Load()).Seconds())/cap(q.slots), 60)
}

// run does work in a slot.
func (q *queue) run(ctx context.Context, work func() error) error {
	return holding(ctx, q.slots, func() error {
		defer func(started time.Time) { q.pace.Store((3*q.pace.Load() + int64(time.Since(started))) / 4) }(time.Now())
		return work()
	})
}

// each runs n pieces of work, at once as far as that leaves a slot for others. The first error ends them all.
func (q *queue) each(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var workers sync.WaitGroup
	var next, done atomic.Int64
	worker := func() {
		for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			if err := q.run(ctx, func() error { return contain(func() error { return work(ctx, i) }) }); err != nil {
				cancel(err)
			} else {
				done.Add(1)
			}
		}
	}
	for range min(n, max(cap(q.slots)-1, 1)) {
		workers.Go(worker)
	}
	if workers.Wait(); int(done.Load()) == n {
		return nil
	}
	return context.Cause(ctx)
}
