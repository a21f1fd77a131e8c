//go:build cgo && linux && !nocuda

package cuda

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/divkv/divkv/cuda/internal/driver"
)

// meter's library is nil unless it has started: any other call before that ends the process.
type meter struct {
	library nvml.Interface
	device  nvml.Device
}

func (m *meter) open(index int) error { return m.openWith(nvml.New(), index) }

func (m *meter) openWith(library nvml.Interface, index int) error {
	cuda, err := driver.Load()
	if err != nil {
		return err
	}
	device, err := cuda.Device(index)
	if err != nil {
		return err
	}
	if status := library.Init(); status != nvml.SUCCESS {
		return fmt.Errorf("NVML does not start (status %d); check that nvidia-smi works", int(status))
	}
	// NVML numbers GPUs in another order than CUDA, and ignores CUDA_VISIBLE_DEVICES.
	handle, status := library.DeviceGetHandleByPciBusId(device.BusID)
	if status != nvml.SUCCESS {
		err := fmt.Errorf("NVML cannot find GPU %d at %s: %s", index, device.BusID, library.ErrorString(status))
		_ = library.Shutdown() // the first failure is the cause
		return err
	}
	m.library, m.device = library, handle
	return nil
}

func (m *meter) read() (Reading, error) {
	if m.library == nil {
		return Reading{}, errors.New("the meter is closed")
	}
	var err error
	known := func(status nvml.Return) bool {
		if status != nvml.SUCCESS && status != nvml.ERROR_NOT_SUPPORTED && status != nvml.ERROR_NO_PERMISSION {
			err = fmt.Errorf("NVML cannot read the GPU: %s", m.library.ErrorString(status))
		}
		return status == nvml.SUCCESS
	}
	r := Reading{-1, -1, -1, -1, -1, -1}
	if millijoules, status := m.device.GetTotalEnergyConsumption(); known(status) {
		r.Energy = float64(millijoules) / 1000
	}
	if memory, status := m.device.GetMemoryInfo(); known(status) {
		r.MemoryUsed, r.MemoryTotal = int64(memory.Used), int64(memory.Total)
	}
	if percent, status := m.device.GetUtilizationRates(); known(status) {
		r.Utilization = float64(percent.Gpu) / 100
	}
	if kilobytes, status := m.device.GetPcieThroughput(nvml.PCIE_UTIL_TX_BYTES); known(status) {
		r.PCIeSent = int64(kilobytes) * 1024
	}
	if kilobytes, status := m.device.GetPcieThroughput(nvml.PCIE_UTIL_RX_BYTES); known(status) {
		r.PCIeReceived = int64(kilobytes) * 1024
	}
	return r, err
}

func (m *meter) close() error {
	library := m.library
	if m.library = nil; library == nil {
		return nil
	}
	if status := library.Shutdown(); status != nvml.SUCCESS {
		return fmt.Errorf("NVML does not stop (status %d)", int(status))
	}
	return nil
}
