package place

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapAnonymous takes addresses only: Windows counts committed memory whether it is touched or not.
func mapAnonymous(size int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size), nil
}

func (m anonymous) take(from, to int) error {
	_, err := windows.VirtualAlloc(uintptr(unsafe.Pointer(&m[from])), uintptr(to-from), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return fmt.Errorf("the pool cannot grow to %s (%w); make it smaller, or use file:DIR", sizeText(to), err)
	}
	return nil
}

func (anonymous) repair(_, _ int) error { return nil }

func (m anonymous) close(int) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(&m[0])), 0, windows.MEM_RELEASE)
}
