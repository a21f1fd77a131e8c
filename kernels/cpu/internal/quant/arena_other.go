//go:build !linux

package quant

// pager gets an arena's memory from Go's heap.
type pager struct{}

// mapSlab returns an allocation and its aligned part, which has at least size bytes.
func (*pager) mapSlab(size int) (slab, usable []byte, err error) {
	slab = make([]byte, size+cacheLine)
	return slab, align(slab, cacheLine), nil
}

func (*pager) populate(_, _ []byte) {}

func unmapSlab([]byte) {}
