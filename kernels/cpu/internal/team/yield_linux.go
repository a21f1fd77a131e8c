package team

import "golang.org/x/sys/unix"

// yield offers the core to any other thread that waits for it.
func yield() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
