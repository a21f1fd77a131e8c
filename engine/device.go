package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
	"github.com/divkv/divkv/kernels/ref"
	"github.com/divkv/divkv/kvcache/place"
)

// parseDevice returns the kind of a device, and its level or index.
func parseDevice(device string) (kind, detail string, err error) {
	kind, detail, detailed := strings.Cut(cmp.Or(device, "auto"), ":")
	_, notIndex := strconv.ParseUint(detail, 10, 16)
	isLevel := slices.ContainsFunc(cpu.Levels(), func(l cpu.Level) bool { return l.Name == detail })
	if !detailed && slices.Contains([]string{"auto", "cpu", "cuda", "ref"}, kind) || kind == "cpu" && isLevel || kind == "cuda" && notIndex == nil {
		return kind, detail, nil
	}
	return "", "", fmt.Errorf("%q is not a device; use auto, cpu, cuda, cuda:N, ref, or a cpu:LEVEL that divkv devices lists", device)
}

// deviceError is a failure to open that another device might not have.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// openAnywhere opens on the first GPU that takes the model, or else on the CPU, and warns of each
// GPU that it passes over.
func openAnywhere(ctx context.Context, options Options) (*Engine, error) {
	var failures []string
	gpus, err := cuda.Count()
	if err != nil && !errors.Is(err, cuda.ErrAbsent) {
		failures = append(failures, "cuda was passed over: "+err.Error())
	}
	for i := 0; ; i++ {
		device := "cpu"
		if i < gpus {
			device = "cuda:" + strconv.Itoa(i)
		}
		e, err := openDevice(ctx, options, device)
		switch {
		case err == nil:
			e.warnings = append(failures, e.warnings...)
			return e, nil
		case ctx.Err() != nil || !errors.As(err, new(deviceError)):
			return nil, err
		case i < gpus:
			failures = append(failures, device+" was passed over: "+err.Error())
		case len(failures) > 0 && !strings.HasSuffix(failures[0], err.Error()):
			return nil, fmt.Errorf("%w (%s)", err, failures[0])
		default:
			return nil, err
		}
	}
}

// openBackend takes auto for the CPU.
func openBackend(device string, threads int) (kernels.Backend, error) {
	kind, detail, err := parseDevice(device)
	switch {
	case err != nil:
		return nil, err
	case kind == "ref":
		return ref.New(), nil
	case kind == "cuda":
		index, _ := strconv.Atoi(detail) // none is 0
		return cuda.Open(index)
	}
	return cpu.New(cpu.Options{Threads: threads, Level: detail})
}

// Device is a back end or a placement, and whether it works on this machine.
type Device struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Reason    string `json:"reason"` // why not
	Detail    string `json:"detail,omitempty"`
	// Telemetry is a GPU's state, in a build with cgo.
	Telemetry *cuda.Reading `json:"telemetry,omitempty"`
}

func (d *Device) addTelemetry() {
	_, detail, _ := parseDevice(d.Name)
	index, _ := strconv.Atoi(detail) // none is 0
	var r cuda.Reading
	meter, err := cuda.NewMeter(index)
	if err == nil {
		defer meter.Close()
		r, err = meter.Read()
	}
	if err != nil {
		d.Detail += "; " + err.Error()
		return
	}
	d.Telemetry, d.Detail = &r, d.Detail+"; "+r.String()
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
			if info.GPU {
				d.addTelemetry()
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
	if gpus, _ := cuda.Count(); gpus > 1 {
		for gpu := range gpus {
			if try("cuda:"+strconv.Itoa(gpu)) == nil {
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
