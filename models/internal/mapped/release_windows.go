package mapped

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func release(pages []byte) {
	// Unlocking pages that are not locked fails, and takes them out of the working set.
	_ = windows.VirtualUnlock(uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)))
}
