// Package cuda implements the kernel contract on an NVIDIA GPU, with nothing but the driver
// installed. It knows nothing of models or tiers.
//
// The environment variable DIVKV_CUDA_DRIVER may name the driver's library. The build tag nocuda
// leaves CUDA out, and with it the need for a dynamic C library.
package cuda

import "github.com/divkv/divkv/kernels"

// Device describes a GPU.
type Device struct {
	Index      int
	Name       string
	Memory     int64  // bytes
	Capability string // compute capability, such as "9.0"
}

// Devices lists the GPUs that the driver offers. If there are none, the error says why.
func Devices() ([]Device, error) { return devices() }

// Open returns a back end on the GPU with that index, once it has passed a quick self-check against
// the reference. The back end is a kernels.GPU.
func Open(index int) (kernels.Backend, error) { return open(index) }
