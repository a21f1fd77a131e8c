//go:build cgo && linux && !nocuda

package cuda

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda/internal/standin"
)

// fakeNVML knows one GPU: the stand-in's second.
type fakeNVML struct {
	nvml.Interface
	started int
	gpu     fakeGPU
}

func (f *fakeNVML) Init() nvml.Return              { f.started++; return nvml.SUCCESS }
func (f *fakeNVML) Shutdown() nvml.Return          { f.started--; return nvml.SUCCESS }
func (f *fakeNVML) ErrorString(nvml.Return) string { return "refused" }

func (f *fakeNVML) DeviceGetHandleByPciBusId(id string) (nvml.Device, nvml.Return) {
	if id != "0000:3A:00.0" {
		return nil, nvml.ERROR_NOT_FOUND
	}
	return &f.gpu, nvml.SUCCESS
}

type fakeGPU struct {
	nvml.Device
	energy nvml.Return
}

func (g *fakeGPU) GetTotalEnergyConsumption() (uint64, nvml.Return) { return 1500, g.energy }

func (*fakeGPU) GetMemoryInfo() (nvml.Memory, nvml.Return) {
	return nvml.Memory{Total: 80, Used: 3}, nvml.SUCCESS
}

func (*fakeGPU) GetUtilizationRates() (nvml.Utilization, nvml.Return) {
	return nvml.Utilization{Gpu: 25}, nvml.SUCCESS
}

func (*fakeGPU) GetPcieThroughput(counter nvml.PcieUtilCounter) (uint32, nvml.Return) {
	return map[nvml.PcieUtilCounter]uint32{nvml.PCIE_UTIL_TX_BYTES: 1, nvml.PCIE_UTIL_RX_BYTES: 2}[counter], nvml.SUCCESS
}

func TestAMeterReadsTheGPUOnTheSameBus(t *testing.T) {
	standin.Use(t).Set("devices", 2)
	var m Meter
	library := new(fakeNVML)
	require.ErrorContains(t, m.nvml.openWith(library, 0), "cannot find GPU 0 at 0000:3B:00.0")
	require.NoError(t, m.nvml.openWith(library, 1))
	reading, err := m.Read()
	require.NoError(t, err)
	require.Equal(t, Reading{MemoryUsed: 3, MemoryTotal: 80, Utilization: 0.25, PCIeSent: 1024, PCIeReceived: 2048, Energy: 1.5}, reading)

	library.gpu.energy = nvml.ERROR_NOT_SUPPORTED
	reading, err = m.Read()
	require.NoError(t, err)
	require.Equal(t, -1.0, reading.Energy)
	library.gpu.energy = nvml.ERROR_GPU_IS_LOST
	_, err = m.Read()
	require.ErrorContains(t, err, "cannot read")

	require.NoError(t, m.Close())
	require.NoError(t, m.Close())
	require.Zero(t, library.started)
	_, err = m.Read()
	require.ErrorContains(t, err, "closed")
}

func TestAMeterWithoutNVMLIsAnError(t *testing.T) {
	standin.Use(t)
	require.ErrorContains(t, new(meter).openWith(nvml.New(nvml.WithLibraryPath("/nonexistent/libnvidia-ml.so.1")), 0),
		"NVML does not start")
}
