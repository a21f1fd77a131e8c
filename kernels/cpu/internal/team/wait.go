package team

import (
	"sync/atomic"
	"time"
)

// patience is how long a thread spins before it sleeps. The gaps within a step are shorter, and
// waking a thread costs more than most kernels of a decode step. A longer wait means that the step
// is over or that the awaited thread has lost its core, and then it should have this one.
const patience = 100 * time.Microsecond

// turn is how often a worker offers its core, at a moment when it holds no chunk. If another process
// wants the core it gets it then, and the team goes on without that worker. Otherwise the system
// would take it a little later, most likely within a chunk, and every thread would wait.
const turn = 500 * time.Microsecond

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// spin reports whether ready became true within patience.
func spin(ready func() bool) bool {
	var deadline time.Duration
	for {
		for range 64 {
			if ready() {
				return true
			}
			pause()
		}
		if deadline == 0 {
			deadline = now() + patience
		} else if now() > deadline {
			return false
		}
	}
}

// bed is where one thread sleeps.
type bed struct {
	taken atomic.Bool
	bell  chan struct{} // rung once by whoever else clears taken
}

// sleep blocks until wake, unless ready is true already. Whoever makes ready true calls wake after.
func (b *bed) sleep(ready func() bool) {
	b.taken.Store(true)
	if !ready() || !b.taken.Swap(false) {
		<-b.bell
	}
}

// wake reports whether there was a sleeper. It never blocks.
func (b *bed) wake() bool {
	if !b.taken.Load() || !b.taken.Swap(false) {
		return false
	}
	b.bell <- struct{}{}
	return true
}
