package models

import (
	"fmt"
	"math"
	"slices"

	"github.com/divkv/divkv/kernels"
)

// attention is how one layer attends.
type attention struct {
	scale    float32   // of a query's product with a key
	window   int       // the positions that a token sees, its own included, or 0 for all
	rotation *rotation // nil if keys are not rotated; layers that rotate alike share one
}

// SlidingWindows returns the kernels.Attention.Window of each layer.
func (c Config) SlidingWindows() []int {
	windows := make([]int, len(c.attention))
	for i, a := range c.attention {
		windows[i] = a.window
	}
	return windows
}

// plainScale is the attention scale of a model that names none.
func (c *Config) plainScale() float32 { return float32(1 / math.Sqrt(float64(c.HeadDim))) }

// attendAlike gives every layer full attention at the plain scale, with one rotation. It comes
// after the sizes are read, and checks them.
func (c *Config) attendAlike(s *settings, r rope) {
	if s.fail(c.complete()); !s.failed() {
		c.attention = slices.Repeat([]attention{{scale: c.plainScale(), rotation: r.rotation(c, s)}}, c.Layers)
	}
}

func (c *Config) scaleAttention(scale float32) {
	for i := range c.attention {
		c.attention[i].scale = scale
	}
}

// layerSet says of each layer whether it is one of some kind.
type layerSet func(layer int) bool

func everyLayer(int) bool { return true }
func noLayer(int) bool    { return false }

// allButEvery leaves out the last layer of every n.
func allButEvery(n int) layerSet {
	return func(layer int) bool { return n < 1 || (layer+1)%n != 0 }
}

// listed returns the layers that a setting's list marks, or those of absent if there is no list.
func (c *Config) listed(s *settings, key string, marks []bool, absent layerSet) layerSet {
	if len(marks) == 0 {
		return absent
	}
	if len(marks) < c.Layers && slices.Contains(marks, !marks[0]) {
		s.fail(fmt.Errorf("%s has %d entries for %d layers; correct it or download the model again", s.prefix+key, len(marks), c.Layers))
	}
	return func(layer int) bool { return marks[min(layer, len(marks)-1)] }
}

// slide gives some layers a sliding window. A window that is 0, or spans the model's, is none.
func (c *Config) slide(s *settings, window int, layers layerSet) {
	if window < 0 {
		s.fail(fmt.Errorf("the sliding window is %d, and must not be negative", window))
	}
	for i := range c.attention {
		if layers(i) && window < max(c.Window, c.LongWindow) {
			c.attention[i].window = window
		}
	}
}

// rotateOnly takes the rotation from the other layers.
func (c *Config) rotateOnly(layers layerSet) {
	for i := range c.attention {
		if !layers(i) {
			c.attention[i].rotation = nil
		}
	}
}

// attentions returns what each layer passes to Attend, with one table for each rotation.
func (l *loader) attentions(positions int) []kernels.Attention {
	all, tables := make([]kernels.Attention, l.Layers), map[*rotation]kernels.Buffer{}
	for i, a := range l.attention {
		all[i] = kernels.Attention{Layer: i, Scale: a.scale, Window: a.window}
		if a.rotation == nil {
			continue
		}
		if _, ok := tables[a.rotation]; !ok {
			tables[a.rotation] = l.buffer(a.rotation.table(positions))
		}
		all[i].Rope, all[i].Rotary = tables[a.rotation], 2*len(a.rotation.frequencies)
	}
	return all
}
