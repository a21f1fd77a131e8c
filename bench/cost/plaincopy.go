package cost

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"
)

// plainCopy is what page-in is compared with: Go's copy of as many bytes, on as many threads, from
// ordinary memory as large as the pool.
type plainCopy struct{ from, to []byte }

// time copies some of the spans, chosen at random. span is in bytes.
func (p *plainCopy) time(span, spans, chosen, threads int, rng *rand.Rand) time.Duration {
	if len(p.from) != span*spans {
		p.from = bytes.Repeat([]byte{1}, span*spans) // pages that were never written share their memory
	}
	if len(p.to) < span*chosen {
		p.to = make([]byte, span*chosen)
	}
	order, threads := rng.Perm(spans)[:chosen], max(threads, 1)
	part := func(thread int) {
		first, end := span*thread/threads, span*(thread+1)/threads
		for to, from := range order {
			copy(p.to[to*span:][first:end], p.from[from*span:][first:end])
		}
	}
	// The threads are awake before the clock starts, as a back end's are.
	var ready, done atomic.Int32
	await := func(count *atomic.Int32, n int) {
		for int(count.Load()) < n {
			runtime.Gosched()
		}
	}
	for thread := 1; thread < threads; thread++ {
		go func() {
			ready.Add(1)
			await(&ready, threads)
			part(thread)
			done.Add(1)
		}()
	}
	await(&ready, threads-1)
	started := time.Now()
	ready.Add(1)
	part(0)
	await(&done, threads-1)
	return time.Since(started)
}
