//go:build unix && !linux

package place

import "golang.org/x/sys/unix"

func mapAnonymous(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func (anonymous) take(_, _ int) error   { return nil }
func (anonymous) repair(_, _ int) error { return nil }
func (m anonymous) close(int) error     { return unix.Munmap(m) }
