package quant

import "unsafe"

const cacheLine = 64

// arena hands out zeroed memory, aligned to a cache line, that is freed all at once. Weights share
// slabs, since most are smaller than a huge page.
type arena struct {
	slabs [][]byte
	free  []byte // the rest of the last slab
}

func (a *arena) alloc(size int) ([]byte, error) {
	padded := (size + cacheLine - 1) &^ (cacheLine - 1)
	if padded > len(a.free) {
		slab, usable, err := mapSlab(padded)
		if err != nil {
			return nil, err
		}
		a.slabs, a.free = append(a.slabs, slab), usable
	}
	b := a.free[:size:size]
	a.free = a.free[padded:]
	return b, nil
}

func (a *arena) close() {
	for _, slab := range a.slabs {
		unmapSlab(slab)
	}
	*a = arena{}
}

// align drops the bytes of b before the first address that is a multiple of to, a power of two.
func align(b []byte, to uintptr) []byte {
	return b[-uintptr(unsafe.Pointer(unsafe.SliceData(b)))&(to-1):]
}
