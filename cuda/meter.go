package cuda

import (
	"fmt"
	"strings"
)

// Reading is a GPU's state at one moment. A figure that the GPU does not report is -1.
type Reading struct {
	// Memory is that of all processes.
	MemoryUsed  int64 `json:"memory_used_bytes"`
	MemoryTotal int64 `json:"memory_total_bytes"`
	// Utilization is the share of recent time in which a kernel ran, from 0 to 1.
	Utilization  float64 `json:"utilization"`
	PCIeSent     int64   `json:"pcie_sent_bytes_per_s"`
	PCIeReceived int64   `json:"pcie_received_bytes_per_s"`
	// Energy counts from when the driver was loaded.
	Energy float64 `json:"energy_joules"`
}

// String returns the figures that the GPU reports, on one line.
func (r Reading) String() string {
	var figures []string
	if r.MemoryTotal >= 0 {
		figures = append(figures, fmt.Sprintf("%d of %d MiB used", r.MemoryUsed>>20, r.MemoryTotal>>20))
	}
	if r.Utilization >= 0 {
		figures = append(figures, fmt.Sprintf("%.0f%% busy", 100*r.Utilization))
	}
	if r.PCIeSent >= 0 && r.PCIeReceived >= 0 {
		figures = append(figures, fmt.Sprintf("PCIe %d MB/s out and %d MB/s in", r.PCIeSent/1e6, r.PCIeReceived/1e6))
	}
	return strings.Join(figures, ", ")
}

// Meter reads a GPU's telemetry through NVML.
type Meter struct{ nvml meter }

// NewMeter returns a meter for the GPU that Open calls index. It needs a build with cgo, on Linux.
func NewMeter(index int) (*Meter, error) {
	m := new(Meter)
	if err := m.nvml.open(index); err != nil {
		return nil, err
	}
	return m, nil
}

// Read returns the GPU's state. It takes about 40 ms, over which PCIe traffic is counted.
func (m *Meter) Read() (Reading, error) { return m.nvml.read() }

// Close releases the meter.
func (m *Meter) Close() error { return m.nvml.close() }
