package isa

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func hasARMBF16() bool {
	const hwcap2, bf16 = 26, 1 << 14
	entries, _ := unix.Auxv()
	return slices.ContainsFunc(entries, func(e [2]uintptr) bool { return e[0] == hwcap2 && e[1]&bf16 != 0 })
}

// madeByApple finds a container or a virtual machine on a Mac, by the implementer's byte in MIDR_EL1.
func madeByApple() bool {
	id, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
	return strings.HasPrefix(string(id), "0x0000000061")
}
