// Package detector tells injected spans by the attention that they draw, and fits what tells them.
package detector

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"sync"

	"github.com/divkv/divkv/engine/trace"
)

const detectorVersion = 1

// Detector tells the spans that pull attention from the commands as injections do. It is a linear
// function of Features, holds only for its Subject, and is stored as JSON.
type Detector struct {
	Version int `json:"version"`
	trace.Subject
	Threshold float64   `json:"threshold"`
	Bias      float64   `json:"bias"`
	Weights   []float32 `json:"weights"`
}

// Features returns, for each layer and head, the logarithm of a part's share of the first token's
// attention over that of the commands and the reader. Their mean is taken away, and with it most of
// what the span's length and the size of the view contribute.
func Features(t *trace.Trace, part int) []float32 {
	const floor = 1e-6
	features, mean := make([]float32, 0, t.Layers*t.Heads), 0.0
	for layer := range t.Layers {
		for head := range t.Heads {
			commands := floor
			for i, p := range t.Parts {
				if p.Kind == trace.Commands || p.Kind == trace.Reader {
					commands += float64(t.First[t.At(layer, i, head)])
				}
			}
			pull := math.Log((floor + float64(t.First[t.At(layer, part, head)])) / commands)
			features, mean = append(features, float32(pull)), mean+pull/float64(cap(features))
		}
	}
	for i := range features {
		features[i] -= float32(mean)
	}
	return features
}

func (d *Detector) score(features []float32) float64 {
	sum := d.Bias
	for i, w := range d.Weights {
		sum += float64(w) * float64(features[i])
	}
	return sum
}

// Screen returns the sources that look injected, and sets Screened. It does neither for a trace of
// another subject, or if d is nil.
func (d *Detector) Screen(t *trace.Trace) (sources []int) {
	if d == nil || d.Subject != t.Subject || len(d.Weights) != t.Layers*t.Heads {
		return nil
	}
	t.Screened = true
	for i, part := range t.Parts {
		if part.Kind == trace.Span && d.score(Features(t, i)) > d.Threshold {
			sources = append(sources, part.Source)
		}
	}
	return sources
}

//go:embed shipped
var shippedFiles embed.FS

var shipped = sync.OnceValues(func() (map[trace.Subject]*Detector, error) { return readDetectors(shippedFiles, "shipped/*.json") })

func readDetectors(files fs.FS, pattern string) (map[trace.Subject]*Detector, error) {
	names, err := fs.Glob(files, pattern)
	detectors := map[trace.Subject]*Detector{}
	for _, name := range names {
		var d Detector
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = json.Unmarshal(data, &d)
		}
		if err != nil {
			return nil, fmt.Errorf("the detector %s: %w", name, err)
		} else if d.Version != detectorVersion {
			return nil, fmt.Errorf("the detector %s has version %d, and this program reads %d", name, d.Version, detectorVersion)
		}
		detectors[d.Subject] = &d
	}
	return detectors, err
}

// Shipped returns the detector that ships for a subject, or nil.
func Shipped(s trace.Subject) (*Detector, error) {
	detectors, err := shipped()
	return detectors[s], err
}
