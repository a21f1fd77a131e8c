package models

import (
	"errors"
	"fmt"
	"math"
)

// Rope returns the table of kernels.Attention.Rope for that many positions, or nil if the model
// has absolute ones. Angles are rounded to float32 as in transformers: at far positions the
// rounding is large enough to show in the logits.
func (c Config) Rope(positions int) []float32 {
	if len(c.frequencies) == 0 {
		return nil
	}
	half := len(c.frequencies)
	table := make([]float32, positions*2*half)
	for p := range positions {
		row := table[p*2*half:]
		for i, frequency := range c.frequencies {
			sin, cos := math.Sincos(float64(float32(float32(p) * frequency)))
			row[i], row[half+i] = float32(cos), float32(sin)
		}
	}
	return table
}

// setRope sets the plain frequencies, in float32 at each step as transformers computes them.
func (c *Config) setRope(base float64) error {
	if !(base >= 1 && base <= math.MaxFloat32) {
		return fmt.Errorf("the RoPE base is %g, and must be a number of at least 1", base)
	}
	c.frequencies = make([]float32, c.HeadDim/2)
	for i := range c.frequencies {
		exponent := float32(2*i) / float32(c.HeadDim)
		c.frequencies[i] = 1 / float32(math.Pow(float64(float32(base)), float64(exponent)))
	}
	return nil
}

// llama3Scaling stretches a model's window by slowing the rotations that are long beside the
// window it was first trained on.
type llama3Scaling struct {
	Factor float32 `json:"factor"`
	// Rotations that turn fewer than Low times in Window are slowed by Factor, those that turn more
	// than High times are kept, and those between are blended.
	Low    float32 `json:"low_freq_factor"`
	High   float32 `json:"high_freq_factor"`
	Window float32 `json:"original_max_position_embeddings"`
}

func (s llama3Scaling) apply(frequencies []float32) error {
	if !(s.Factor >= 1 && s.Low > 0 && s.High > s.Low && s.Window > 0) {
		return errors.New("llama3 RoPE needs factor ≥ 1, high_freq_factor > low_freq_factor > 0 and original_max_position_embeddings > 0")
	}
	for i, f := range frequencies {
		// PyTorch divides a number by a tensor through the tensor's reciprocal.
		wavelength := float32(1 / f * (2 * math.Pi))
		switch {
		case wavelength > s.Window/s.Low:
			frequencies[i] = f / s.Factor
		case wavelength >= s.Window/s.High:
			kept := (float32(1/wavelength*s.Window) - s.Low) / (s.High - s.Low)
			frequencies[i] = (1-kept)*f/s.Factor + float32(kept*f)
		}
	}
	return nil
}
