package float

import (
	"sync/atomic"

	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

// shares runs a task so that each worker does consecutive chunks, and so can prefetch the next one's
// weights. A worker that has finished its share takes chunks from the others'.
type shares struct {
	team    *team.Team
	task    team.Task
	cursors []cursor
}

// cursor is one worker's share, alone on its pair of cache lines.
type cursor struct {
	next atomic.Int64
	end  int64
	_    [112]byte
}

func newShares(t *team.Team) *shares { return &shares{team: t, cursors: make([]cursor, t.Size())} }

func (s *shares) run(chunks int, task team.Task) {
	s.task = task
	n := len(s.cursors)
	for i := range s.cursors {
		s.cursors[i].next.Store(int64(i * chunks / n))
		s.cursors[i].end = int64((i + 1) * chunks / n)
	}
	s.team.Run(min(n, chunks), s)
}

// Do returns when no chunk is left to claim.
func (s *shares) Do(worker, _ int) {
	for i := range s.cursors {
		c := &s.cursors[(worker+i)%len(s.cursors)]
		for c.next.Load() < c.end {
			if chunk := c.next.Add(1) - 1; chunk < c.end {
				s.task.Do(worker, int(chunk))
			}
		}
	}
}
