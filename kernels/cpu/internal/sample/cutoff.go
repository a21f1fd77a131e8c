package sample

import "math"

// highest returns the k-th highest logit. It keeps the best k so far in a heap, and skips in SIMD
// to the next logit that beats the worst of them.
func (s *Sampler) highest(logits []float32, k int) float32 {
	heap := s.weights[:k]
	for i := range heap {
		heap[i] = float32(math.Inf(-1))
	}
	for {
		i := s.unit.Find(logits, math.Nextafter32(heap[0], float32(math.Inf(1))))
		if i == len(logits) {
			return heap[0]
		}
		replaceLowest(heap, logits[i])
		logits = logits[i+1:]
	}
}

func replaceLowest(heap []float32, v float32) {
	i := 0
	for child := 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[child] >= v {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = v
}

// A weight is from 0 to 1, so its bits are three digits of this size, and sort as it does.
const digitBits = 10

// lightest returns the lowest weight that is kept: the highest one that, with its equals and all
// heavier ones, makes up enough. It finds one digit of it in each pass.
func (s *Sampler) lightest(weights []float32, enough float64) float32 {
	var prefix uint32
	for shift := 2 * digitBits; shift >= 0; shift -= digitBits {
		clear(s.mass[:])
		for _, w := range weights {
			if bits := math.Float32bits(w) >> shift; bits>>digitBits == prefix {
				s.mass[bits%(1<<digitBits)] += float64(w)
			}
		}
		digit := len(s.mass) - 1
		for ; digit > 0 && s.mass[digit] < enough; digit-- {
			enough -= s.mass[digit]
		}
		prefix = prefix<<digitBits | uint32(digit)
	}
	return math.Float32frombits(prefix)
}
