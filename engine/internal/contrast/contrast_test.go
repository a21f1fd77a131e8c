package contrast

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

// draw returns noise at a random level, with the first ten tokens moved up and the next ten down.
func draw(rng *rand.Rand, n int, shift float64) (examples [][]float32) {
	for range n {
		logits, level := make([]float32, 500), 20*rng.NormFloat64()
		for i := range logits {
			logits[i] = float32(level + rng.NormFloat64() + shift*map[int]float64{0: 1, 1: -1}[i/10])
		}
		examples = append(examples, logits)
	}
	return examples
}

func above(c *Contrast, examples [][]float32) (share float64) {
	for _, logits := range examples {
		if c.Score(logits) > c.Threshold {
			share += 1 / float64(len(examples))
		}
	}
	return share
}

func TestAFewTokensThatDifferAreFoundAtAnyLevel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	c := Fit(draw(rng, 60, 0), draw(rng, 30, 2))
	assert.Len(t, c.Terms, 2*side)
	for _, term := range c.Terms {
		assert.Less(t, term.Token, 20)
		assert.Equal(t, term.Token < 10, term.Weight > 0)
	}
	assert.Greater(t, above(c, draw(rng, 200, 2)), 0.99)
}

func TestTheThresholdHoldsForNewExamplesThoughTheFitIsAllNoise(t *testing.T) {
	rng, share := rand.New(rand.NewPCG(3, 4)), 0.0
	const fits = 20
	for range fits {
		share += above(Fit(draw(rng, 60, 0), draw(rng, 30, 0)), draw(rng, 200, 0)) / fits
	}
	assert.Less(t, share, 0.03, "1 in 61 is expected")
}
