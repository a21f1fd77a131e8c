package quant

import "golang.org/x/sys/unix"

const (
	hugePage = 2 << 20
	// slabSize is address space: only the pages that weights fill become resident.
	slabSize = 256 << 20
)

// mapSlab returns a mapping and its aligned part, which has at least size bytes.
func mapSlab(size int) (slab, usable []byte, err error) {
	slab, err = unix.Mmap(-1, 0, max(size, slabSize)+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	_ = unix.Madvise(slab, unix.MADV_HUGEPAGE) // a kernel without huge pages is only slower
	return slab, align(slab, hugePage), nil
}

func unmapSlab(slab []byte) { _ = unix.Munmap(slab) } // it fails only on what was never mapped
