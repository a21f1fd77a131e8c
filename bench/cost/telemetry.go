package cost

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/engine"
)

// meterTime is long against the tenth of a second in which a GPU updates its counters.
const meterTime = time.Second

var telemetryFields = []string{"joules_per_token", "gpu_watts", "gpu_utilization", "gpu_memory_bytes",
	"pcie_sent_gb_per_s", "pcie_received_gb_per_s"}

// telemetry repeats work, which handles so many tokens, while it reads the engine's GPU. It comes
// after the timings, and gives the reason instead if no meter opens.
func telemetry(e *engine.Engine, tokens int, work func() error) (sweep.Row, error) {
	info := e.Info().Backend
	if !info.GPU {
		return sweep.Row{}, nil
	}
	_, number, _ := strings.Cut(info.Name, ":")
	index, _ := strconv.Atoi(number) // none is 0
	meter, err := cuda.NewMeter(index)
	if err != nil {
		return sweep.Fields("no_telemetry", err.Error()), nil
	}
	defer meter.Close()
	return watch(meter.Read, meterTime, tokens, work)
}

// watch keeps the work going through both readings, so that neither sees an idle GPU.
func watch(read func() (cuda.Reading, error), period time.Duration, tokens int, work func() error) (sweep.Row, error) {
	var first, last cuda.Reading
	var between time.Duration
	readings := make(chan error, 1)
	go func() {
		var early, late error
		started := time.Now()
		first, early = read()
		time.Sleep(period)
		between = time.Since(started)
		last, late = read()
		readings <- cmp.Or(early, late)
	}()
	var err error
	started, done := time.Now(), 0
	for ; err == nil && (done == 0 || len(readings) == 0); done += tokens {
		err = work()
	}
	took := time.Since(started)
	notRead := <-readings
	if err != nil {
		return sweep.Row{}, err
	} else if notRead != nil {
		return sweep.Fields("no_telemetry", notRead.Error()), nil
	}
	reported := func(x float64) float64 {
		if x < 0 {
			return math.NaN()
		}
		return x
	}
	watts := (reported(last.Energy) - reported(first.Energy)) / between.Seconds()
	return sweep.Fields(
		"joules_per_token", watts*took.Seconds()/float64(done), "gpu_watts", watts,
		"gpu_utilization", reported(last.Utilization), "gpu_memory_bytes", reported(float64(last.MemoryUsed)),
		"pcie_sent_gb_per_s", reported(float64(last.PCIeSent))/1e9, "pcie_received_gb_per_s", reported(float64(last.PCIeReceived))/1e9,
	), nil
}

// notes gives the limits, and why there is no telemetry.
func notes(rows []sweep.Row) []string {
	list := limitNotes(rows)
	for _, row := range rows {
		if why := row.Text("no_telemetry"); why != "" {
			return append(list, "no telemetry: "+why)
		}
	}
	return list
}
