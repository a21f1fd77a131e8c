package driver

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/divkv/divkv/kernels"
)

// Thread makes one goroutine's calls on one GPU, and allocates nothing for them.
//
// It keeps its first failure until Take. Meanwhile it makes and submits nothing, so that no kernel
// runs on data that never arrived; but it still waits and frees.
type Thread struct {
	library *Library
	device  Device
	context uintptr
	depth   int
	err     error

	args   [11]uintptr
	result [2]uint64
	extra  [6]uintptr
	bytes  [2048]byte
}

// Retain returns a Thread on the primary context of a GPU, to be ended by Release.
func (l *Library) Retain(index int) (*Thread, error) {
	device, err := l.Device(index)
	if err != nil {
		return nil, err
	}
	t := &Thread{library: l, device: device}
	t.context = uintptr(t.get(cuDevicePrimaryCtxRetain, device.handle))
	if err := t.Take(); err != nil {
		return nil, fmt.Errorf("GPU %d cannot be used: %w; check nvidia-smi for other programs on it", index, err)
	}
	return t, nil
}

// Release lets go of the context. It is called outside Do.
func (t *Thread) Release() error {
	t.call(cuDevicePrimaryCtxRelease, t.device.handle)
	return t.Take()
}

// Fork returns a Thread for another goroutine, which is valid until t is released.
func (t *Thread) Fork() *Thread {
	return &Thread{library: t.library, device: t.device, context: t.context}
}

// Do runs f with the context current, as every other method needs. The driver keeps that state for
// each thread of the operating system. Calls may nest, and the outermost returns the first failure.
func (t *Thread) Do(f func()) (err error) {
	if t.depth > 0 {
		f()
		return nil
	}
	runtime.LockOSThread()
	t.depth++
	defer func() {
		t.call(cuCtxSetCurrent, 0)
		t.depth--
		runtime.UnlockOSThread()
		err = t.Take()
	}()
	t.call(cuCtxSetCurrent, t.context)
	f()
	return nil
}

// Fail records a failure of the caller's own, unless err is nil.
func (t *Thread) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Failed reports whether a failure is waiting for Take.
func (t *Thread) Failed() bool { return t.err != nil }

// Take returns the first failure, and forgets it.
func (t *Thread) Take() error {
	err := t.err
	t.err = nil
	return err
}

// try calls the driver, and leaves the status to the caller.
func (t *Thread) try(s symbol, args ...uintptr) Status {
	status := Status(invoke(t.library.functions[s], t.args[:copy(t.args[:], args)]))
	runtime.KeepAlive(t)
	return status
}

// call calls the driver even after a failure.
func (t *Thread) call(s symbol, args ...uintptr) Status {
	status := t.try(s, args...)
	if status != 0 && t.err == nil {
		t.err = fmt.Errorf("%s: %s (CUDA error %d)", symbols[s], t.explain(status), status)
		if slices.Contains(lasting, status) {
			t.err = fmt.Errorf("%w: %w", kernels.ErrDeviceLost, t.err)
		}
	}
	return status
}

func (t *Thread) submit(s symbol, args ...uintptr) (status Status) {
	if t.err == nil {
		status = t.call(s, args...)
	}
	return status
}

// get submits a call whose first argument receives a result, and returns that, or 0.
func (t *Thread) get(s symbol, args ...uintptr) uint64 {
	result, _ := t.getStatus(s, args...)
	return result
}

func (t *Thread) getStatus(s symbol, args ...uintptr) (uint64, Status) {
	all := [4]uintptr{t.out()}
	status := t.submit(s, all[:1+copy(all[1:], args)]...)
	if t.err != nil {
		return 0, status
	}
	return t.result[0], 0
}

// out clears result[0], since some results are 4 bytes wide, and returns its address.
func (t *Thread) out() uintptr {
	t.result[0] = 0
	return heapAddress(&t.result[0])
}

func (t *Thread) explain(status Status) string {
	t.result[1] = 0
	if t.library.functions[cuGetErrorString] == 0 ||
		t.try(cuGetErrorString, uintptr(status), heapAddress(&t.result[1])) != 0 || t.result[1] == 0 {
		return "unknown error"
	}
	length := 0
	for foreign(t.result[1]+uint64(length), 1)[0] != 0 {
		length++
	}
	return string(foreign(t.result[1], length))
}

// EnablePeer lets t's kernels address the memory of peer's GPU, and reports whether they can.
func (t *Thread) EnablePeer(peer *Thread) bool {
	if t.get(cuDeviceCanAccessPeer, t.device.handle, peer.device.handle) == 0 {
		return false
	}
	status := t.try(cuCtxEnablePeerAccess, peer.context, 0)
	return status == 0 || status == peerAlreadyEnabled
}

// Resume makes the context current again, after another Thread's Do within t's.
func (t *Thread) Resume() { t.call(cuCtxSetCurrent, t.context) }
