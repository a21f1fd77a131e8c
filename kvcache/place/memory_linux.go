package place

import "golang.org/x/sys/unix"

func mapAnonymous(size int) ([]byte, error) {
	m, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err == nil {
		_ = unix.Madvise(m, unix.MADV_HUGEPAGE) // refused by a kernel without huge pages
	}
	return m, err
}

func (anonymous) take(_, _ int) error { return nil }

// repair swaps every page for a fresh one, which rids the mapping of a page with a memory error.
func (m anonymous) repair(from, to int) error { return unix.Madvise(m[from:to], unix.MADV_DONTNEED) }

func (m anonymous) close(int) error { return unix.Munmap(m) }
