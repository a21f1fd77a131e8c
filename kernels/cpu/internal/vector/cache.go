package vector

import "unsafe"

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

// Stream copies src to dst, which does not overlap it, without reading dst into the cache first.
func (u Unit) Stream(dst, src []byte) {
	dst = dst[:len(src)]
	n := len(src) &^ 63
	if u.asm != nil && n > 0 && uintptr(unsafe.Pointer(&dst[0]))%64 == 0 {
		u.asm.stream(&dst[0], &src[0], n)
		dst, src = dst[n:], src[n:]
	}
	copy(dst, src)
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
