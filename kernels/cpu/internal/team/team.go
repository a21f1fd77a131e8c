// Package team shares the chunks of one kernel among threads. It knows nothing of what they compute.
package team

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// spins is how often an idle worker looks for work before it sleeps. The gaps within a step are
// shorter than this, and waking a thread costs more than most kernels of a decode step.
const spins = 1 << 18

// Task is work in chunks that can run in any order. Pass a pointer to a struct that outlives the
// call, so that nothing is allocated.
type Task interface {
	// Do runs one chunk. worker is below Size, and no two chunks run at once with the same one.
	Do(worker, chunk int)
}

// Team is the calling goroutine and Size-1 workers. It is not safe for concurrent use.
type Team struct {
	// claim holds the number of chunks in its high half and the next unclaimed one in its low half.
	claim atomic.Uint64
	_     [56]byte
	done  atomic.Int64
	_     [56]byte

	task     Task
	size     int
	sleepers atomic.Int32
	wake     chan struct{}
	failure  atomic.Pointer[any]
	exited   sync.WaitGroup
}

// New starts a team of size threads.
func New(size int) *Team {
	t := &Team{size: size, wake: make(chan struct{}, size)}
	for worker := 1; worker < size; worker++ {
		t.exited.Go(func() { t.serve(worker) })
	}
	return t
}

// Size returns the number of threads.
func (t *Team) Size() int { return t.size }

// Run does chunks 0 to chunks-1 of the task and returns when all are done. It never waits for a
// worker that has not claimed one. A panic or memory fault in a chunk is raised in the caller.
func (t *Team) Run(chunks int, task Task) {
	if chunks == 1 || t.size == 1 {
		for chunk := range chunks {
			task.Do(0, chunk)
		}
		return
	}
	t.task = task
	t.done.Store(0)
	t.claim.Store(uint64(chunks) << 32)
	if t.sleepers.Load() > 0 {
		for range t.sleepers.Swap(0) {
			t.wake <- struct{}{}
		}
	}
	for t.step(0) {
	}
	for t.done.Load() < int64(chunks) {
	}
	if failure := t.failure.Load(); failure != nil {
		t.failure.Store(nil)
		panic(*failure)
	}
}

// Close stops the workers.
func (t *Team) Close() {
	close(t.wake)
	t.exited.Wait()
}

func (t *Team) serve(worker int) {
	debug.SetPanicOnFault(true)
	for {
		for idle := 0; idle < spins; idle++ {
			if t.step(worker) {
				idle = 0
			}
		}
		t.sleepers.Add(1)
		if _, open := <-t.wake; !open {
			return
		}
	}
}

// step tries to do one chunk, and reports false if none was left.
func (t *Team) step(worker int) bool {
	claim := t.claim.Load()
	if uint32(claim) >= uint32(claim>>32) {
		return false
	}
	if t.claim.CompareAndSwap(claim, claim+1) {
		t.do(worker, int(uint32(claim)))
	}
	return true
}

func (t *Team) do(worker, chunk int) {
	defer func() {
		if r := recover(); r != nil {
			failure := r
			t.failure.Store(&failure)
		}
		t.done.Add(1)
	}()
	t.task.Do(worker, chunk)
}
