package quant

import "sync/atomic"

// shares deal numbered pieces to threads. Each thread starts on a range of its own, so that it reads
// memory in one stream and knows what to prefetch, and then takes what is left of the others'.
type shares []struct {
	next atomic.Int64
	end  int64
	_    [2*cacheLine - 16]byte // processors fetch lines in pairs
}

// deal shares out the pieces below n, and returns how many threads can be of use.
func (s shares) deal(n int) int {
	for i := range s {
		s[i].end = int64((i + 1) * n / len(s))
		s[i].next.Store(int64(i * n / len(s)))
	}
	return min(n, len(s))
}

// claim takes a piece from share *at or the next that has any, and moves *at there.
func (s shares) claim(at *int) (piece int, ok bool) {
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
