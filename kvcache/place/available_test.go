package place

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/internal/topology"
	"github.com/divkv/divkv/kernels/ref"
)

func TestPlacementIsNamedForWherePagesLie(t *testing.T) {
	nodes := []topology.Node{{ID: 2, CPUs: "0-15"}, {ID: 10}}
	for _, c := range []struct {
		asked string
		pages map[int]int
		want  string
	}{
		{"host", nil, "host"},
		{"host", map[int]int{2: 9}, "host"},
		{"host", map[int]int{2: 6, 10: 4}, "numa:2 60%, numa:10 40%"},
		{"numa:10", nil, "numa:10"},
		{"numa:10", map[int]int{2: 9}, "numa:2"},
		{"numa:10", map[int]int{2: 1, 10: 1023}, "numa:2 1%, numa:10 99%"},
	} {
		spec, err := Parse(c.asked)
		require.NoError(t, err)
		assert.Equal(t, c.want, nameNodes(spec, c.pages, nodes))
	}
}

func TestADAXDeviceThatIsSystemRAMNamesItsNode(t *testing.T) {
	assert.ErrorContains(t, probeDAX(topology.DAXDevice{Driver: "kmem", Node: 10}), "use numa:10")
}

func TestAvailableAgreesWithOpen(t *testing.T) {
	all := Available(errors.New("no driver"))
	assert.Equal(t, Status{Name: "gpu", Reason: "no driver"}, all[0])
	assert.True(t, Available(nil)[0].Available)
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
		assert.Equal(t, s.Available, s.Reason == "", s.Name)
		if _, err := Parse(s.Name); err == nil {
			_, err = tryOpen(t, s.Name, ref.New(), 4096, Resting)
			assert.Equal(t, s.Available, err == nil, s.Name)
		}
	}
	assert.Subset(t, names, []string{"gpu", "host", "numa", "dax", "file", "emulated"})
}
