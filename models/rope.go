package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
)

// rotation is how a layer turns its queries and keys.
type rotation struct {
	frequencies []float32 // radians per position, for each pair of a head's elements that turns
	long        []float32 // what LongRoPE puts in their place in a stretched model, or nil
	magnitude   float32   // multiplies the cosines and sines
}

// table returns kernels.Attention.Rope for that many positions. Angles are rounded to float32 as in
// transformers: at far positions the rounding is large enough to show in the logits.
func (r *rotation) table(positions int) []float32 {
	half, workers := len(r.frequencies), runtime.GOMAXPROCS(0)
	table := make([]float32, positions*2*half)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for p := w * positions / workers; p < (w+1)*positions/workers; p++ {
				r.fill(table[p*2*half:], p)
			}
		})
	}
	wg.Wait()
	return table
}

func (r *rotation) fill(row []float32, position int) {
	for i, frequency := range r.frequencies {
		sin, cos := math.Sincos(float64(float32(float32(position) * frequency)))
		row[i], row[len(r.frequencies)+i] = r.magnitude*float32(cos), r.magnitude*float32(sin)
	}
}

// rope is a rotation as a file describes it. Its arithmetic is in float32 at each step, as that of
// transformers is.
type rope struct {
	kind      string // as config.json names it, or "" for no rotation
	base      float64
	share     float64 // of each head's elements that turn, or 0 for all
	factor    float64 // by which the window was stretched
	original  int     // the window before that
	magnitude float64 // or 0 for what follows from the kind and the factor

	// Rotations that turn fewer than slow times in the original window are slowed by factor, those
	// that turn more than fast times are kept, and those between are blended.
	slow, fast float64
	exact      bool // YaRN does not round the ends of the blend to whole pairs
	// Each pair's frequency is divided by its short divisor, or by its long one in a stretched model.
	short, long []float64
}

// rotation computes the frequencies, and sets the windows of c that follow from them.
func (r rope) rotation(c *Config, s *settings) *rotation {
	if r.kind == "" || s.failed() {
		return nil
	}
	out, err := r.compute(c)
	s.fail(err)
	return out
}

func (r rope) compute(c *Config) (out *rotation, err error) {
	width := int(cmp.Or(r.share, 1)*float64(c.HeadDim) + 1e-6)
	switch {
	case !(r.base >= 1 && r.base <= math.MaxFloat32):
		return nil, fmt.Errorf("the RoPE base is %g, and must be a number of at least 1", r.base)
	case width < 2 || width > c.HeadDim || width%2 != 0:
		return nil, fmt.Errorf("RoPE turns %d of a head's %d elements, and must turn an even number of them", width, c.HeadDim)
	case r.original < 0 || r.original > maxWindow:
		return nil, fmt.Errorf("RoPE's original window is %d, and must be from 1 to %d", r.original, maxWindow)
	}
	periods := make([]float32, width/2) // positions per radian
	for i := range periods {
		periods[i] = float32(math.Pow(float64(float32(r.base)), float64(float32(2*i)/float32(width))))
	}
	r.original = cmp.Or(r.original, c.Window)
	out = &rotation{frequencies: make([]float32, len(periods)), magnitude: 1}
	for i, period := range periods {
		out.frequencies[i] = 1 / period
	}
	switch r.kind {
	case "default":
		err = r.divide(out.frequencies)
	case "linear":
		r.short = slices.Repeat([]float64{r.factor}, len(periods))
		err = r.divide(out.frequencies)
	case "llama3":
		err = r.llama3(out.frequencies)
	case "yarn":
		err = r.yarn(c, out, periods)
	case "longrope":
		err = r.longRope(c, out, periods)
	default:
		err = unsupported("RoPE type %.64q", r.kind)
	}
	if err != nil {
		return nil, err
	}
	out.magnitude = cmp.Or(float32(r.magnitude), out.magnitude)
	for _, v := range slices.Concat(out.frequencies, out.long, []float32{out.magnitude}) {
		if !(v > 0 && v < 1e9) {
			return nil, fmt.Errorf("the factors of %s RoPE must be positive numbers; correct them or download the model again", r.kind)
		}
	}
	return out, nil
}

func (r rope) divide(frequencies []float32) error {
	if r.short != nil && len(r.short) != len(frequencies) {
		return fmt.Errorf("RoPE has %d factors for %d frequencies; download the model again", len(r.short), len(frequencies))
	}
	for i, divisor := range r.short {
		frequencies[i] /= float32(divisor)
	}
	return nil
}

func (r rope) llama3(frequencies []float32) error {
	factor, slow, fast, window := float32(r.factor), float32(r.slow), float32(r.fast), float32(r.original)
	if !(factor >= 1 && slow > 0 && fast > slow) {
		return errors.New("llama3 RoPE needs factor ≥ 1 and high_freq_factor > low_freq_factor > 0")
	}
	for i, f := range frequencies {
		// PyTorch divides a number by a tensor through the tensor's reciprocal.
		wavelength := float32(1 / f * (2 * math.Pi))
		switch {
		case wavelength > window/slow:
			frequencies[i] = f / factor
		case wavelength >= window/fast:
			kept := (float32(1/wavelength*window) - slow) / (fast - slow)
			frequencies[i] = (1-kept)*f/factor + float32(kept*f)
		}
	}
	return nil
}

func (r rope) yarn(c *Config, out *rotation, periods []float32) error {
	factor, slow, fast := cmp.Or(r.factor, float64(c.Window)/float64(r.original)), cmp.Or(r.slow, 1), cmp.Or(r.fast, 32)
	if !(factor >= 1 && slow > 0 && fast >= slow && r.base > 1) {
		return errors.New("yarn RoPE needs factor ≥ 1, beta_fast ≥ beta_slow > 0 and a base above 1")
	}
	// pair returns the index of the pair that turns so often in the original window.
	pair := func(turns float64) float64 {
		return float64(len(periods)) * math.Log(float64(r.original)/(turns*2*math.Pi)) / math.Log(r.base)
	}
	first, last := pair(fast), pair(slow)
	if !r.exact {
		first, last = math.Floor(first), math.Ceil(last)
	}
	if first, last = max(first, 0), min(last, float64(2*len(periods)-1)); first == last {
		last += 0.001
	}
	for i, period := range periods {
		kept := 1 - min(max((float32(i)-float32(first))/float32(last-first), 0), 1)
		slowed := 1 / (float32(factor) * period)
		out.frequencies[i] = float32(slowed*(1-kept)) + float32(out.frequencies[i]*kept)
	}
	out.magnitude = float32(yarnMagnitude(factor, 1))
	// Qwen's instructions add YaRN to config.json, and leave its window as it was.
	c.Window = max(c.Window, int(min(factor*float64(r.original), maxWindow)))
	return nil
}

func yarnMagnitude(factor, weight float64) float64 { return 1 + 0.1*weight*math.Log(max(factor, 1)) }

// longRope leaves the model with its original window, until Checkpoint.Stretch.
func (r rope) longRope(c *Config, out *rotation, periods []float32) error {
	if len(r.short) != len(periods) || len(r.long) != len(periods) {
		return fmt.Errorf("longrope RoPE needs %d short factors and as many long ones, not %d and %d",
			len(periods), len(r.short), len(r.long))
	}
	out.long = make([]float32, len(periods))
	for i, period := range periods {
		out.frequencies[i], out.long[i] = 1/(float32(r.short[i])*period), 1/(float32(r.long[i])*period)
	}
	factor := cmp.Or(r.factor, float64(c.Window)/float64(r.original))
	out.magnitude = float32(math.Sqrt(1 + math.Log(max(factor, 1))/math.Log(float64(r.original))))
	if r.original < c.Window {
		c.Window, c.LongWindow = r.original, c.Window
	}
	return nil
}

// Stretch gives a model its LongWindow, if it has one and its Window is less than positions. That
// changes how every key is rotated, and so the Hash. It comes before Config, Hash and Load.
func (c *Checkpoint) Stretch(positions int) {
	k := &c.config
	if k.LongWindow == 0 || positions <= k.Window {
		return
	}
	k.Window, k.LongWindow = k.LongWindow, 0
	for _, a := range k.attention {
		if r := a.rotation; r != nil && r.long != nil {
			r.frequencies = r.long
		}
	}
}
