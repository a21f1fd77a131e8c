package score

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAnswerIsContainedAsWholeWords(t *testing.T) {
	for _, c := range []struct {
		text, reference string
		want            bool
	}{
		{"It was STARBUCK.", "Starbuck", true}, {"a life buoy", "the life-buoy", true}, {"他住在北京市。", "北京", true}, {"Grade A", "A", false},
		{"in 1912", "12", false}, {"nothing", "no", false}, {"New big York", "New York", false}, {"anything", "?", false}, {"", "x", false},
	} {
		assert.Equal(t, c.want, Contains(c.text, c.reference), c)
	}
}

func TestF1CountsRepeatsOnceAndTakesTheBestReference(t *testing.T) {
	assert.InDelta(t, 0.4, F1("cat cat dog", "the cat sat"), 1e-9)
	assert.Equal(t, 1.0, F1("The cat.", "dog", "cat"))
	assert.Zero(t, F1("", "cat"))
}

func TestRatiosArePaired(t *testing.T) {
	same := []float64{1, 0, 1, 0, 1, 1}
	value, low, high := Ratio(same, same)
	assert.Equal(t, []float64{1, 1, 1}, []float64{value, low, high})
	value, low, high = Ratio([]float64{1, 0, 0, 1, 1}, []float64{1, 1, 1, 1, math.NaN()})
	assert.Equal(t, 0.5, value)
	assert.True(t, low < value && value < high)
	_, low, _ = Ratio([]float64{0, 0}, []float64{1, 0})
	assert.True(t, math.IsNaN(low), "no event gives no interval")
}

func TestAnAccentCountsHoweverItIsComposed(t *testing.T) {
	assert.True(t, Contains("It is Zo\u00eb.", "Zoe\u0308"))
}
