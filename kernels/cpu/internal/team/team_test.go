package team

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type taskFunc func(worker, chunk int)

func (f taskFunc) Do(worker, chunk int) { f(worker, chunk) }

func start(t testing.TB, size int) *Team {
	team := New(size)
	t.Cleanup(team.Close)
	return team
}

func TestEveryChunkRunsOnceOnAWorkerOfItsOwn(t *testing.T) {
	for _, c := range []struct{ size, procs int }{{1, 2}, {2, 2}, {3, 1}, {16, 2}, {16, 16}} {
		t.Run(fmt.Sprintf("%d threads on %d", c.size, c.procs), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.procs))
			team, busy := start(t, c.size), make([]atomic.Bool, c.size)
			for round := range 400 {
				counts := make([]int, round%40)
				team.Run(len(counts), taskFunc(func(worker, chunk int) {
					if busy[worker].Swap(true) {
						t.Error("two chunks ran at once as one worker")
					}
					if counts[chunk]++; round%50 == 3 {
						runtime.Gosched()
					}
					busy[worker].Store(false)
				}))
				for chunk, n := range counts {
					require.Equal(t, 1, n, "chunk %d of round %d", chunk, round)
				}
			}
		})
	}
}

// rendezvous returns a task that ends only if each thread takes one chunk, and then calls f.
func rendezvous(size int, f func(worker int)) Task {
	var arrived atomic.Int32
	all := make(chan struct{})
	return taskFunc(func(worker, _ int) {
		if int(arrived.Add(1)) == size {
			close(all)
		}
		<-all
		f(worker)
	})
}

func TestIdleWorkersSleepAndAllWake(t *testing.T) {
	team := start(t, 4)
	for range 3 {
		require.Eventually(t, func() bool { return team.sleepers.Load() == 3 }, time.Minute, time.Millisecond)
		team.Run(4, rendezvous(4, func(int) {}))
	}
}

func TestTheCallerSleepsWhileAWorkerIsHeldUp(t *testing.T) {
	team, ended := start(t, 2), false
	team.Run(2, rendezvous(2, func(worker int) {
		for worker == 1 && !ended {
			ended = team.beds[0].taken.Load()
			runtime.Gosched()
		}
	}))
	require.True(t, ended)
}

func TestAPanicReachesTheCallerAndTheTeamGoesOn(t *testing.T) {
	team := start(t, 3)
	for culprit := range 3 {
		require.PanicsWithValue(t, culprit, func() {
			team.Run(3, rendezvous(3, func(worker int) {
				if worker == culprit {
					panic(worker)
				}
			}))
		})
	}
	require.NotPanics(t, func() { team.Run(3, rendezvous(3, func(int) {})) })
}

func TestRunAllocatesNothing(t *testing.T) {
	team, task := start(t, 2), taskFunc(func(_, _ int) {})
	require.Zero(t, testing.AllocsPerRun(100, func() { team.Run(8, task) }))
}

// BenchmarkHandOver times a task that needs both threads and computes nothing.
func BenchmarkHandOver(b *testing.B) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("needs two cores")
	}
	var arrived atomic.Int64
	team, task := start(b, 2), taskFunc(func(_, _ int) {
		for arrived.Add(1); arrived.Load()%2 == 1; {
			pause()
		}
	})
	for b.Loop() {
		team.Run(2, task)
	}
}

func TestOneThreadCanTakeEveryShare(t *testing.T) {
	for _, pieces := range []int{1, 3, 4, 17} {
		s, at := make(Shares, 4), 2
		require.Equal(t, min(pieces, 4), s.Deal(pieces))
		taken := make([]int, pieces)
		for piece, ok := s.Claim(&at); ok; piece, ok = s.Claim(&at) {
			taken[piece]++
		}
		require.Equal(t, slices.Repeat([]int{1}, pieces), taken)
	}
}
