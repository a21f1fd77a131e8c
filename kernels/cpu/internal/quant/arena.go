package quant

import "unsafe"

const cacheLine = 64

// arena hands out zeroed memory, aligned to a cache line, that is freed all at once. Weights share
// slabs, since most are smaller than a huge page.
type arena struct {
	pager pager
	slabs [][]byte
	free  []byte // the rest of the last slab
}

func (a *arena) alloc(size int) ([]byte, error) {
	padded := (size + cacheLine - 1) &^ (cacheLine - 1)
	if padded > len(a.free) {
		slab, usable, err := a.pager.mapSlab(padded)
		if err != nil {
			return nil, err
		}
		a.slabs, a.free = append(a.slabs, slab), usable
	}
	b := a.free[:size:size]
	a.free = a.free[padded:]
	return b, nil
}

// populate readies a part of the last allocation for writing. It is safe for concurrent use.
func (a *arena) populate(part []byte) { a.pager.populate(a.slabs[len(a.slabs)-1], part) }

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
