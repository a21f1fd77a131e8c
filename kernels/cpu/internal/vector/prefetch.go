package vector

// Prefetch asks for memory to be brought into the cache. It never faults.
func (u Unit) Prefetch(memory []byte) {
	if u.asm != nil && len(memory) > 0 {
		u.asm.prefetch(&memory[0], len(memory))
	}
}

// Claim is Prefetch for memory that will be written.
func (u Unit) Claim(memory []byte) {
	if u.asm != nil && len(memory) > 0 {
		u.asm.claim(&memory[0], len(memory))
	}
}

// idle is what a routine prefetches when there is nothing to.
var idle byte

// spread returns the start and the step with which that many prefetches cover ahead.
func spread(ahead []byte, prefetches int) (*byte, int) {
	if len(ahead) == 0 {
		return &idle, 0
	}
	return &ahead[0], min((len(ahead)+prefetches-1)/prefetches, 64)
}
