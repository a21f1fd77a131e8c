package driver

import "fmt"

// Alloc returns the address of new device memory, or 0.
func (t *Thread) Alloc(size int) uint64 {
	address, status := t.getStatus(cuMemAlloc, uintptr(size))
	if status == outOfMemory {
		t.try(cuMemGetInfo, t.out(), heapAddress(&t.result[1]))
		t.err = fmt.Errorf("%s is out of memory: %d MiB more are needed and %d of %d are free; "+
			"use smaller pools or weights, or place a pool on the host",
			t.device.Name, (size-1)>>20+1, t.result[0]>>20, t.result[1]>>20)
	}
	return address
}

// Available returns the bytes of device memory that are free.
func (t *Thread) Available() int { return int(t.get(cuMemGetInfo, heapAddress(&t.result[1]))) }

// Free releases device memory that no unfinished work uses. It ignores 0.
func (t *Thread) Free(address uint64) { t.destroy(cuMemFree, uintptr(address)) }

// AllocHost returns new pinned memory and its address on the GPU, or nil.
func (t *Thread) AllocHost(size int) ([]byte, uint64) {
	host := t.get(cuMemHostAlloc, uintptr(size), hostPortable|hostDeviceMap)
	address := t.get(cuMemHostGetDevicePointer, uintptr(host), 0)
	if address == 0 {
		t.destroy(cuMemFreeHost, uintptr(host))
		return nil, 0
	}
	return foreign(host, size), address
}

// FreeHost undoes AllocHost. It ignores nil.
func (t *Thread) FreeHost(host []byte) {
	if host != nil {
		t.call(cuMemFreeHost, heapAddress(&host[0]))
	}
}

// Register pins host memory, and returns its address on the GPU, or 0.
func (t *Thread) Register(host []byte) uint64 {
	t.submit(cuMemHostRegister, heapAddress(&host[0]), uintptr(len(host)), hostPortable|hostDeviceMap)
	if t.err != nil {
		return 0
	}
	address := t.get(cuMemHostGetDevicePointer, heapAddress(&host[0]), 0)
	if address == 0 {
		t.Unregister(host)
	}
	return address
}

// Unregister undoes Register.
func (t *Thread) Unregister(host []byte) { t.call(cuMemHostUnregister, heapAddress(&host[0])) }

// Copy queues a copy. Each end lies within one allocation on any GPU, or one piece of pinned memory.
func (t *Thread) Copy(s Stream, dst, src uint64, size int) {
	t.submit(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), uintptr(s))
}

// Clear queues the zeroing of memory.
func (t *Thread) Clear(s Stream, address uint64, size int) {
	t.submit(cuMemsetD8Async, uintptr(address), 0, uintptr(size), uintptr(s))
}

func (t *Thread) destroy(s symbol, handle uintptr) {
	if handle != 0 {
		t.call(s, handle)
	}
}
