//go:build unix

package mapped

import "golang.org/x/sys/unix"

func release(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_DONTNEED) // advice: a refusal costs only memory
}
