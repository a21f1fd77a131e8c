// Package team shares the chunks of one kernel among threads. It knows nothing of what they compute.
package team

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Task is work in chunks that can run in any order. Pass a pointer to a struct that outlives the
// call, so that nothing is allocated.
type Task interface {
	// Do runs one chunk. worker is below Size, and no two chunks run at once with the same one.
	Do(worker, chunk int)
}

// Team is the calling goroutine and Size-1 workers. It is not safe for concurrent use.
type Team struct {
	// claim holds the number of chunks in its high half and the next unclaimed one in its low half,
	// so that one addition both takes a chunk and tells whether it exists.
	claim atomic.Uint64
	task  Task
	_     [104]byte
	// left counts the chunks that no thread has reported done.
	left atomic.Int64
	_    [120]byte

	beds     []bed // one for each thread; the caller's is the first
	sleepers atomic.Int32
	closed   atomic.Bool
	failure  atomic.Pointer[any]
	exited   sync.WaitGroup
}

// New starts a team of size threads.
func New(size int) *Team {
	t := &Team{beds: make([]bed, size)}
	for i := range t.beds {
		t.beds[i].bell = make(chan struct{}, 1)
	}
	for worker := 1; worker < size; worker++ {
		t.exited.Go(func() { t.serve(worker) })
	}
	return t
}

// Size returns the number of threads.
func (t *Team) Size() int { return len(t.beds) }

// Run does chunks 0 to chunks-1 of the task and returns when all are done. It never waits for a
// worker that has not claimed one. A panic or memory fault in a chunk is raised in the caller.
func (t *Team) Run(chunks int, task Task) {
	if chunks <= 1 || len(t.beds) == 1 {
		for chunk := range chunks {
			task.Do(0, chunk)
		}
		return
	}
	t.task = task
	t.left.Store(int64(chunks))
	t.claim.Store(uint64(chunks)<<32 | 1)
	if t.sleepers.Load() > 0 {
		t.wake(chunks - 1)
	}
	if !t.work(0, 0) {
		finished := func() bool { return t.left.Load() == 0 }
		for !spin(finished) {
			t.beds[0].sleep(finished)
		}
	}
	if failure := t.failure.Load(); failure != nil {
		t.failure.Store(nil)
		panic(*failure)
	}
}

// Close stops the workers.
func (t *Team) Close() {
	t.closed.Store(true)
	t.wake(len(t.beds))
	t.exited.Wait()
}

// wake wakes at most n workers.
func (t *Team) wake(n int) {
	for worker := 1; worker < len(t.beds) && n > 0; worker++ {
		if t.beds[worker].wake() {
			n--
		}
	}
}

func (t *Team) serve(worker int) {
	debug.SetPanicOnFault(true)
	wanted := func() bool {
		claim := t.claim.Load()
		return uint32(claim) < uint32(claim>>32) || t.closed.Load()
	}
	for yielded := now(); !t.closed.Load(); {
		if now()-yielded > turn {
			yield()
			yielded = now()
		}
		if !spin(wanted) {
			t.sleepers.Add(1)
			t.beds[worker].sleep(wanted)
			t.sleepers.Add(-1)
		} else if chunk, ok := t.next(); ok && t.work(worker, chunk) {
			t.beds[0].wake()
		}
	}
}

// next claims a chunk, if one is left.
func (t *Team) next() (chunk int, ok bool) {
	claim := t.claim.Add(1) - 1
	return int(uint32(claim)), uint32(claim) < uint32(claim>>32)
}

// work does a claimed chunk and as many more as it can claim, and reports whether that ended the
// task. Until it reports them the task cannot end, so all of its claims are of the same task.
func (t *Team) work(worker, chunk int) bool {
	task, done := t.task, int64(0)
	for ok := true; ok; chunk, ok = t.next() {
		t.do(task, worker, chunk)
		done++
	}
	return t.left.Add(-done) == 0
}

func (t *Team) do(task Task, worker, chunk int) {
	defer func() {
		if r := recover(); r != nil {
			failure := r // only this copy escapes, so a chunk that succeeds allocates nothing
			t.failure.Store(&failure)
		}
	}()
	task.Do(worker, chunk)
}
