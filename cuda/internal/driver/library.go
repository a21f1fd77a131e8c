// Package driver calls NVIDIA's CUDA driver without cgo. It knows nothing of the kernels.
package driver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"unsafe"
)

// Variable is the environment variable that may name the driver's library.
const Variable = "DIVKV_CUDA_DRIVER"

// oldestVersion is CUDA 12.0, whose PTX the kernels are.
const oldestVersion = 12000

// Library is a loaded driver.
type Library struct {
	Path     string
	Emulated bool // it is the tests' stand-in
	Devices  []Device

	functions [len(symbols)]uintptr
}

// Device describes a GPU.
type Device struct {
	Name, BusID                   string
	Memory                        int64
	Major, Minor, Multiprocessors int

	handle uintptr
}

// Load starts the driver, and fails unless it has a GPU.
func Load() (*Library, error) {
	l := &Library{Path: cmp.Or(os.Getenv(Variable), "libcuda.so.1")}
	handle, err := openLibrary(l.Path)
	if err != nil {
		return nil, absence{fmt.Errorf("no NVIDIA driver (%w); install one from 525 on, or name its library in %s", err, Variable)}
	}
	l.Emulated = findSymbol(handle, standInSymbol) != 0
	missing := ""
	for i, name := range symbols {
		if l.functions[i] = findSymbol(handle, name); l.functions[i] == 0 && missing == "" {
			missing = name
		}
	}
	t := &Thread{library: l}
	if l.functions[cuDriverGetVersion] != 0 {
		if version := int32(t.get(cuDriverGetVersion)); t.Take() == nil && version < oldestVersion {
			return nil, fmt.Errorf("the NVIDIA driver supports CUDA %d.%d, and 12.0 is needed; install one from 525 on", version/1000,
				version%1000/10)
		}
	}
	if missing != "" {
		return nil, fmt.Errorf("%s is not an NVIDIA driver from 525 on: it lacks %s", l.Path, missing)
	}
	switch t.call(cuInit, 0) {
	case noDevice:
		return nil, errNoDevice
	case stubLibrary:
		return nil, absence{fmt.Errorf("%s is the toolkit's stub, not the driver; take its folder off the library path", l.Path)}
	case driverMismatch:
		return nil, errors.New("the NVIDIA driver's library and kernel module differ in version; reboot, or install the driver again")
	}
	for i := range int32(t.get(cuDeviceGetCount)) {
		l.Devices = append(l.Devices, t.describe(int(i)))
	}
	if err := t.Take(); err != nil {
		return nil, fmt.Errorf("the NVIDIA driver does not start: %w", err)
	}
	if len(l.Devices) == 0 {
		return nil, errNoDevice
	}
	return l, nil
}

// ErrAbsent matches the errors that say that there is no driver or no GPU, and not that one is broken.
var ErrAbsent = errors.New("there is no GPU")

type absence struct{ error }

func (absence) Is(target error) bool { return target == ErrAbsent }

var errNoDevice = absence{errors.New("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")}

// Device returns the GPU with that index.
func (l *Library) Device(index int) (Device, error) {
	if index < 0 || index >= len(l.Devices) {
		return Device{}, fmt.Errorf("there is no GPU %d: the driver sees %d, numbered from 0", index, len(l.Devices))
	}
	return l.Devices[index], nil
}

func (t *Thread) describe(index int) Device {
	handle := uintptr(int32(t.get(cuDeviceGet, uintptr(index))))
	text := func(s symbol) string {
		clear(t.bytes[:])
		t.submit(s, heapAddress(&t.bytes[0]), 256, handle)
		return cString(t.bytes[:])
	}
	return Device{
		Name: text(cuDeviceGetName), BusID: text(cuDeviceGetPCIBusId), Memory: int64(t.get(cuDeviceTotalMem, handle)),
		Major:           int(t.get(cuDeviceGetAttribute, attributeCapabilityMajor, handle)),
		Minor:           int(t.get(cuDeviceGetAttribute, attributeCapabilityMinor, handle)),
		Multiprocessors: int(t.get(cuDeviceGetAttribute, attributeMultiprocessors, handle)),
		handle:          handle,
	}
}

func cString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}

// foreign returns the memory at an address that the driver gave.
func foreign(address uint64, size int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

// escape is never written; it only defeats escape analysis.
var escape struct {
	happens bool
	pointer any
}

// heapAddress returns the address of p, and makes the compiler keep *p off the stack, which moves.
// The caller keeps p alive.
func heapAddress[T any](p *T) uintptr {
	if escape.happens {
		escape.pointer = p
	}
	return uintptr(unsafe.Pointer(p))
}
