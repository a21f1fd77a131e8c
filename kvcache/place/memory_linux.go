package place

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapAnonymous starts the mapping on a huge page, so that no huge page straddles two steps of growth.
func mapAnonymous(size int) ([]byte, error) {
	wide, err := unix.MmapPtr(-1, 0, nil, uintptr(size+growStep),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	head := -uintptr(wide) % growStep
	start := unsafe.Add(wide, head)
	// An end that cannot be trimmed costs only addresses.
	if head > 0 {
		_ = unix.MunmapPtr(wide, head)
	}
	_ = unix.MunmapPtr(unsafe.Add(start, size), growStep-head)
	m := unsafe.Slice((*byte)(start), size)
	_ = unix.Madvise(m, unix.MADV_HUGEPAGE) // refused by a kernel without huge pages
	return m, nil
}

func (anonymous) take(_, _ int) error { return nil }

// repair swaps every page for a fresh one, which rids the mapping of a page with a memory error.
func (m anonymous) repair(from, to int) error {
	if from == to { // an empty slice has no aligned address to pass
		return nil
	}
	return unix.Madvise(m[from:to], unix.MADV_DONTNEED)
}

func (m anonymous) close(int) error { return unix.MunmapPtr(unsafe.Pointer(&m[0]), uintptr(len(m))) }
