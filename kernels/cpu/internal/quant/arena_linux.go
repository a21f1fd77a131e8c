package quant

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	hugePage = 2 << 20
	// slabSize is address space: only the pages that weights fill become resident.
	slabSize = 256 << 20

	// A huge page is usually several times quicker to get than small ones. It is several times slower
	// if the kernel must compact memory for it, or if a hypervisor has taken free ones back. An arena
	// stops asking for them once it has waited hugeGrace more than hugeWait for each byte.
	hugeWait  = time.Nanosecond
	hugeGrace = 10 * time.Millisecond
)

// pager gets an arena's memory from the system.
type pager struct {
	overdue atomic.Int64 // nanoseconds
	small   atomic.Bool
}

// mapSlab returns a mapping and its aligned part, which has at least size bytes.
func (p *pager) mapSlab(size int) (slab, usable []byte, err error) {
	slab, err = unix.Mmap(-1, 0, max(size, slabSize)+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	p.advise(slab)
	return slab, align(slab, hugePage), nil
}

// advise asks for one size of page. Like all advice here, a refusal costs only time.
func (p *pager) advise(slab []byte) {
	advice := unix.MADV_HUGEPAGE
	if p.small.Load() {
		advice = unix.MADV_NOHUGEPAGE
	}
	_ = unix.Madvise(slab, advice)
}

// populate makes a part of a slab resident, which is quicker than a fault for each page.
func (p *pager) populate(slab, part []byte) {
	page := os.Getpagesize()
	if len(part) < page {
		return
	}
	start := time.Now()
	_ = unix.Madvise(align(part, uintptr(page)), unix.MADV_POPULATE_WRITE)
	late := time.Since(start) - time.Duration(len(part))*hugeWait
	if p.overdue.Add(int64(late)) > int64(hugeGrace) && !p.small.Swap(true) {
		p.advise(slab)
	}
}

func unmapSlab(slab []byte) { _ = unix.Munmap(slab) } // it fails only on what was never mapped
