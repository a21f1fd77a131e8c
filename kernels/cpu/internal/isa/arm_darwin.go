package isa

import "golang.org/x/sys/unix"

func hasARMBF16() bool {
	has, err := unix.SysctlUint32("hw.optional.arm.FEAT_BF16")
	return err == nil && has != 0
}

func madeByApple() bool { return true }
