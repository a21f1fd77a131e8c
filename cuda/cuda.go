// Package cuda implements the kernel contract on an NVIDIA GPU, with nothing but the driver
// installed. It knows nothing of models or tiers.
//
// The environment variable DIVKV_CUDA_DRIVER may name the driver's library. The build tag nocuda
// leaves CUDA out, and with it the need for a dynamic C library.
package cuda

//go:generate go run ./internal/generate

import (
	"fmt"

	"github.com/divkv/divkv/cuda/internal/driver"
	"github.com/divkv/divkv/cuda/internal/gpu"
	"github.com/divkv/divkv/kernels"
)

// ErrAbsent matches the errors of a machine or a build that has no GPU, as opposed to one that does not work.
var ErrAbsent = driver.ErrAbsent

var errAbsent = fmt.Errorf("%w: this build has no CUDA; it needs 64-bit Linux and no nocuda build tag", ErrAbsent)

// Count returns how many GPUs the driver offers. If there are none, the error says why.
func Count() (int, error) {
	if !driver.Supported {
		return 0, errAbsent
	}
	library, err := driver.Load()
	if err != nil {
		return 0, err
	}
	return len(library.Devices), nil
}

// Open returns a back end on the GPU with that index, which is a kernels.GPU. Once in a process, each
// kernel is checked against the reference: here, or when a type of weight or of page first needs it.
func Open(index int) (kernels.Backend, error) {
	if !driver.Supported {
		return nil, errAbsent
	}
	library, err := driver.Load()
	if err != nil {
		return nil, err
	}
	b, err := gpu.New(library, index)
	if err != nil {
		return nil, err
	}
	c := &checked{GPU: b, library: library, index: index}
	if err := c.check(rowProbe); err != nil {
		_ = b.Close() // the self-check's failure is the cause
		return nil, err
	}
	return c, nil
}
