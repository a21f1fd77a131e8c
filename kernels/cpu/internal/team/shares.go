package team

import "sync/atomic"

// Shares deal numbered pieces to the workers of a team. Each starts on a range of its own, so that it
// reads memory in order and knows what to prefetch, and then takes what is left of the others'.
type Shares []struct {
	next atomic.Int64
	end  int64
	_    [112]byte // processors fetch cache lines in pairs
}

// NewShares returns a share for each of the team's threads.
func (t *Team) NewShares() Shares { return make(Shares, t.Size()) }

// Deal shares out the pieces below n, and returns how many threads can be of use.
func (s Shares) Deal(n int) int {
	for i := range s {
		s[i].end = int64((i + 1) * n / len(s))
		s[i].next.Store(int64(i * n / len(s)))
	}
	return min(n, len(s))
}

// Claim takes a piece from share *at or the next that has any, and moves *at there.
func (s Shares) Claim(at *int) (piece int, ok bool) {
	for range s {
		if share := &s[*at]; share.next.Load() < share.end {
			if piece := share.next.Add(1) - 1; piece < share.end {
				return int(piece), true
			}
		}
		*at = (*at + 1) % len(s)
	}
	return 0, false
}

// Dealer runs a task with its chunks dealt as Shares.
type Dealer struct {
	team   *Team
	shares Shares
	task   Task
}

// NewDealer returns a Dealer that runs on t.
func (t *Team) NewDealer() *Dealer { return &Dealer{team: t, shares: t.NewShares()} }

// Run is like Team.Run.
func (d *Dealer) Run(chunks int, task Task) {
	d.task = task
	d.team.Run(d.shares.Deal(chunks), (*dealing)(d))
}

type dealing Dealer

// Do returns when no chunk is left to claim.
func (d *dealing) Do(worker, _ int) {
	at := worker
	for chunk, ok := d.shares.Claim(&at); ok; chunk, ok = d.shares.Claim(&at) {
		d.task.Do(worker, chunk)
	}
}
