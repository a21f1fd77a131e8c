// Package sample chooses a token from one row of logits, without sorting them or allocating. It knows
// nothing of threads or plans.
package sample

import (
	"math"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// Sampler is one thread's memory for sampling.
type Sampler struct {
	unit    vector.Unit
	weights []float32
	ids     []int32
	mass    [1 << digitBits]float64
}

// New returns a Sampler for rows of at most that many logits.
func New(unit vector.Unit, vocabulary int) *Sampler {
	return &Sampler{unit: unit, weights: vector.Make(vocabulary), ids: make([]int32, vocabulary)}
}

// Choose returns the token that how selects, and leaves the penalties in logits. NaN never wins,
// but a row with nothing else gives token 0.
func (s *Sampler) Choose(logits []float32, how *kernels.Sampling) int32 {
	for _, token := range how.Seen {
		if logits[token] > 0 {
			logits[token] /= how.Penalty
		} else {
			logits[token] *= how.Penalty
		}
	}
	top := s.unit.Max(logits)
	if how.Temperature != 0 {
		if token, ok := s.draw(logits, top, how); ok {
			return token
		}
	}
	return int32(s.unit.Find(logits, top) % len(logits))
}

// draw reports false if the logits have no finite weights.
func (s *Sampler) draw(logits []float32, top float32, how *kernels.Sampling) (token int32, ok bool) {
	var ids []int32 // of the candidates; nil while all tokens are
	if how.TopK > 0 && how.TopK < len(logits) {
		logits, ids = s.keep(logits, nil, s.highest(logits, how.TopK))
	}
	weights := s.weights[:len(logits)]
	factor := min(math.Log2E/how.Temperature, math.MaxFloat32)
	var total float64
	for i := 0; i < len(weights); i += group {
		total += float64(s.unit.Exp2(weights[i:], logits[i:min(i+group, len(logits))], top, factor))
	}
	if !(total >= 1) {
		return 0, false
	}
	if how.TopP < 1 {
		// Tokens this light weigh under half of what TopP drops, all together, so none is kept.
		negligible := float32(total * float64(1-how.TopP) / float64(2*len(weights)))
		weights, ids = s.keep(weights, ids, negligible)
		weights, ids = s.keep(weights, ids, s.lightest(weights, float64(how.TopP)*total))
	}
	i := s.pick(weights, float64(how.Uniform))
	if ids != nil {
		return ids[i], true
	}
	return int32(i), true
}

// keep returns the values that are least or higher, with their ids, in the Sampler's own memory.
func (s *Sampler) keep(values []float32, ids []int32, least float32) ([]float32, []int32) {
	n := 0
	for i := s.unit.Find(values, least); i < len(values); i += 1 + s.unit.Find(values[i+1:], least) {
		s.weights[n] = values[i]
		if ids != nil {
			s.ids[n] = ids[i]
		} else {
			s.ids[n] = int32(i)
		}
		n++
	}
	return s.weights[:n], s.ids[:n]
}

// group is how many weights are summed in float32 before they join a float64.
const group = 256

// pick returns the index at which the weight passes that share of its total.
func (s *Sampler) pick(weights []float32, share float64) int {
	sum := func(i int) float64 { return float64(s.unit.Sum(weights[i:min(i+group, len(weights))])) }
	var left float64
	for i := 0; i < len(weights); i += group {
		left += sum(i)
	}
	left *= share
	i := 0
	for ; i+group < len(weights) && left >= sum(i); i += group {
		left -= sum(i)
	}
	for ; i < len(weights); i++ {
		if left -= float64(weights[i]); left < 0 {
			return i
		}
	}
	// Rounding has left a little over.
	for i--; weights[i] == 0; i-- {
	}
	return i
}
