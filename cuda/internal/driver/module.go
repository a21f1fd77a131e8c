package driver

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

type (
	// Module is compiled PTX.
	Module uintptr
	// Kernel is an entry point of a module.
	Kernel uintptr
)

// Compile loads PTX, or returns 0. The driver keeps what it compiled in a cache on disk.
func (t *Thread) Compile(ptx []byte) Module {
	if t.err != nil {
		return 0
	}
	ptx = append(ptx[:len(ptx):len(ptx)], 0)
	clear(t.bytes[:])
	options := &[2]int32{jitErrorLog, jitErrorLogSize}
	values := &[2]uintptr{heapAddress(&t.bytes[0]), uintptr(len(t.bytes) - 1)}
	t.call(cuModuleLoadDataEx, t.out(), heapAddress(&ptx[0]), 2, heapAddress(options), heapAddress(values))
	runtime.KeepAlive(ptx)
	runtime.KeepAlive(options)
	runtime.KeepAlive(values)
	if t.err != nil {
		if log := strings.Fields(cString(t.bytes[:])); len(log) > 0 {
			t.err = fmt.Errorf("%w: %s", t.err, strings.Join(log, " "))
		}
		return 0
	}
	return Module(t.result[0])
}

// Unload undoes Compile.
func (t *Thread) Unload(m Module) { t.destroy(cuModuleUnload, uintptr(m)) }

// Kernel finds a kernel, and allows its blocks that many bytes of dynamic shared memory.
func (t *Thread) Kernel(m Module, name string, shared int) Kernel {
	t.bytes[copy(t.bytes[:], name)] = 0
	k := uintptr(t.get(cuModuleGetFunction, uintptr(m), heapAddress(&t.bytes[0])))
	if shared > 0 {
		t.submit(cuFuncSetAttribute, k, functionMaxDynamicShared, uintptr(shared))
	}
	return Kernel(k)
}

// Shape is the size of a launch. A dimension of 0 after the first counts as 1.
type Shape struct {
	Grid, Block [3]int
	Shared      int // bytes of dynamic shared memory
}

// Launch queues a kernel. params mirrors the one struct that it takes.
func Launch[P any](t *Thread, s Stream, k Kernel, shape Shape, params *P) {
	size := unsafe.Sizeof(*params)
	copy(t.bytes[:size], unsafe.Slice((*byte)(unsafe.Pointer(params)), size))
	t.extra = [...]uintptr{launchParamBuffer, heapAddress(&t.bytes[0]), launchParamSize, heapAddress(&t.extra[5]), launchParamEnd, size}
	grid, block := shape.Grid, shape.Block
	t.submit(cuLaunchKernel, uintptr(k),
		uintptr(grid[0]), uintptr(max(grid[1], 1)), uintptr(max(grid[2], 1)),
		uintptr(block[0]), uintptr(max(block[1], 1)), uintptr(max(block[2], 1)),
		uintptr(shape.Shared), uintptr(s), 0, heapAddress(&t.extra))
}
