package engine

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kernels/ref"
	"github.com/divkv/divkv/kvcache/place"
)

func openBackend(device string, threads int) (kernels.Backend, error) {
	kind, detail, detailed := strings.Cut(device, ":")
	switch {
	case device == "" || device == "auto":
		gpus, _ := cuda.Devices() // Devices reports why there are none
		for _, gpu := range gpus {
			if b, err := cuda.Open(gpu.Index); err == nil {
				return b, nil
			}
		}
		return cpu.New(cpu.Options{Threads: threads})
	case kind == "cpu":
		return cpu.New(cpu.Options{Threads: threads, Level: detail})
	case kind == "cuda" && !detailed:
		return cuda.Open(0)
	case kind == "cuda":
		if index, err := strconv.Atoi(detail); err == nil && index >= 0 {
			return cuda.Open(index)
		}
	case device == "ref":
		return ref.New(), nil
	}
	return nil, fmt.Errorf("%q is not a device; use auto, cpu, cpu:LEVEL, cuda, cuda:N or ref", device)
}

// Device is a back end or a placement, and whether it works on this machine.
type Device struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Reason    string `json:"reason"` // why not
	Detail    string `json:"detail,omitempty"`
}

// Devices tries every back end and placement. Their names are those that Options takes.
func Devices() (backends, placements []Device) {
	try := func(name string) error {
		d := Device{Name: name}
		b, err := openBackend(name, 0)
		if err == nil {
			info := b.Info()
			d.Detail = info.Name + " on " + info.Device
			if info.Emulated {
				d.Detail += " (emulated)"
			}
			err = b.Close()
		}
		if d.Available = err == nil; err != nil {
			d.Reason = err.Error()
		}
		backends = append(backends, d)
		return err
	}
	_ = try("cpu")
	for _, level := range cpu.Levels() {
		_ = try("cpu:" + level.Name)
	}
	noGPU := try("cuda")
	if gpus, _ := cuda.Devices(); len(gpus) > 1 {
		for _, gpu := range gpus {
			if try("cuda:"+strconv.Itoa(gpu.Index)) == nil {
				noGPU = nil
			}
		}
	}
	_ = try("ref")
	for _, s := range place.Available(noGPU) {
		placements = append(placements, Device{Name: s.Name, Available: s.Available, Reason: s.Reason})
	}
	return backends, placements
}
