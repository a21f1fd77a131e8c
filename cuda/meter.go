package cuda

// Reading is a GPU's state at one moment. A figure that the GPU does not report is -1.
type Reading struct {
	MemoryUsed, MemoryTotal int64   // bytes, of all processes
	Utilization             float64 // the share of recent time in which a kernel ran, from 0 to 1
	PCIeSent, PCIeReceived  int64   // bytes a second from and to the GPU
	Energy                  float64 // joules since the driver was loaded
}

// Meter reads a GPU's telemetry through NVML.
type Meter struct{ meter }

// NewMeter returns a meter for the GPU that Open calls index. It needs a build with cgo, on Linux.
func NewMeter(index int) (*Meter, error) {
	m := new(Meter)
	if err := m.open(index); err != nil {
		return nil, err
	}
	return m, nil
}

// Read returns the GPU's state. It takes about 40 ms, over which PCIe traffic is counted.
func (m *Meter) Read() (Reading, error) { return m.read() }

// Close releases the meter.
func (m *Meter) Close() error { return m.close() }
