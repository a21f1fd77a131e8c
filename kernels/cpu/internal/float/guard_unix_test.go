//go:build unix

package float

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// guarded returns size bytes that end at an unmapped page, or with front begin after one.
func guarded(t *testing.T, size int, front bool) []byte {
	page := os.Getpagesize()
	inner := ceilDiv(size, page) * page
	all, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	open := all[page : page+inner]
	require.NoError(t, unix.Mprotect(open, unix.PROT_READ|unix.PROT_WRITE))
	if front {
		return open[:size:size]
	}
	return open[inner-size : inner : inner]
}
