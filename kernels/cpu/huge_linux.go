package cpu

import "golang.org/x/sys/unix"

// preferHugePages saves attention a TLB miss for every 4 KiB that it reads. It is only advice.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
