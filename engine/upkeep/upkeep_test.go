package upkeep

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAttendedPromotesWhatKeepsDrawingAttention(t *testing.T) {
	warm, hot := Candidate{Attention: []float64{5: 1.3, 7: 1.3}}, Candidate{Attention: []float64{6: 2, 7: 2}}
	once, idle := Candidate{Attention: []float64{7: 4}}, Candidate{Attention: []float64{3: 3, 4: 3, 7: 1}}
	assert.Equal(t, []Candidate{hot, warm}, Attended{}.Promote([]Candidate{once, warm, idle, hot}))
}
