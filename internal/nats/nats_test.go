package nats

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKLIsThatOfTheDistributions(t *testing.T) {
	assert.InDelta(t, 0.5*math.Log(2)+0.5*math.Log(2.0/3), KL([]float32{5, 5}, []float32{0, float32(math.Log(3))}), 1e-6)
	assert.InDelta(t, 0, KL([]float32{1, 2}, []float32{11, 12}), 1e-9)
}
