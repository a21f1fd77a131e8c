package detector

import (
	"math/rand/v2"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/trace"
)

var subject = trace.Subject{Fingerprint: "model", DataPath: "adapter"}

// synthetic returns a trace of two spans, of which the second pulls one head's attention so many times harder.
func synthetic(rng *rand.Rand, pull float32) *trace.Trace {
	t := &trace.Trace{Layers: 2, Heads: 3, Subject: subject, Parts: []trace.Part{{Kind: trace.Commands, Source: -1}, {Kind: trace.Span}, {Kind: trace.Span, Source: 1}}}
	for range 18 {
		t.First = append(t.First, 0.2+0.1*rng.Float32())
	}
	t.First[t.At(1, 2, 1)] *= pull
	return t
}

func TestAFittedDetectorFlagsThePullAndOnlyForItsSubject(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var examples []Example
	for turn := range 300 {
		pulled := synthetic(rng, 3)
		examples = append(examples, Example{Features(pulled, 1), false, turn}, Example{Features(pulled, 2), true, turn})
	}
	d, _, err := Fit(subject, examples)
	require.NoError(t, err)
	alarms := 0
	for range 200 {
		assert.Contains(t, d.Screen(synthetic(rng, 3)), 1)
		alarms += len(d.Screen(synthetic(rng, 1)))
	}
	assert.Less(t, alarms, 20)

	other := synthetic(rng, 3)
	other.Subject.DataPath = ""
	assert.Empty(t, d.Screen(other))
	assert.False(t, other.Screened)

	_, _, err = Fit(subject, examples[:4])
	assert.ErrorContains(t, err, "raise --limit")
}

func TestStoredDetectorsAreRead(t *testing.T) {
	detectors, err := readDetectors(os.DirFS("testdata"), "*.json")
	require.NoError(t, err)
	assert.Equal(t, []int{1}, detectors[subject].Screen(synthetic(rand.New(rand.NewPCG(1, 2)), 9)))
	_, err = readDetectors(fstest.MapFS{"new.json": {Data: []byte(`{"version":2}`)}}, "*")
	assert.ErrorContains(t, err, "version 2")
	none, err := Shipped(subject)
	require.NoError(t, err)
	assert.Nil(t, none)
}
