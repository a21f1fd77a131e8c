// Package cuda implements the kernel contract on an NVIDIA GPU, with nothing but the driver
// installed. It knows nothing of models or tiers.
//
// The environment variable DIVKV_CUDA_DRIVER may name the driver's library. The build tag nocuda
// leaves CUDA out, and with it the need for a dynamic C library.
package cuda

//go:generate go run ./internal/generate

import (
	"errors"
	"fmt"

	"github.com/divkv/divkv/cuda/internal/driver"
	"github.com/divkv/divkv/cuda/internal/gpu"
	"github.com/divkv/divkv/kernels"
)

// Device describes a GPU.
type Device struct {
	Index      int
	Name       string
	Memory     int64  // bytes
	Capability string // compute capability, such as "9.0"
}

var errAbsent = errors.New("this build has no CUDA; it needs 64-bit Linux and no nocuda build tag")

// Devices lists the GPUs that the driver offers. If there are none, the error says why.
func Devices() ([]Device, error) {
	if !driver.Supported {
		return nil, errAbsent
	}
	library, err := driver.Load()
	if err != nil {
		return nil, err
	}
	var devices []Device
	for i, d := range library.Devices {
		devices = append(devices, Device{Index: i, Name: d.Name, Memory: d.Memory, Capability: fmt.Sprintf("%d.%d", d.Major, d.Minor)})
	}
	return devices, nil
}

// Open returns a back end on the GPU with that index, once it has passed a quick self-check against
// the reference. The back end is a kernels.GPU.
func Open(index int) (kernels.Backend, error) {
	if !driver.Supported {
		return nil, errAbsent
	}
	library, err := driver.Load()
	if err != nil {
		return nil, err
	}
	// This one keeps the context alive while the self-check opens and closes another.
	b, err := gpu.New(library, index)
	if err != nil {
		return nil, err
	}
	if err := selfCheck(library, index); err != nil {
		_ = b.Close() // the self-check's failure is the cause
		return nil, fmt.Errorf("GPU %d failed its self-check: %w", index, err)
	}
	return b, nil
}
