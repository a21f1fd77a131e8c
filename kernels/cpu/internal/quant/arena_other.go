//go:build !linux

package quant

// mapSlab returns an allocation and its aligned part, which has at least size bytes.
func mapSlab(size int) (slab, usable []byte, err error) {
	slab = make([]byte, size+cacheLine)
	return slab, align(slab, cacheLine), nil
}

func unmapSlab([]byte) {}
