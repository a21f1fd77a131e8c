package quant

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAllocationsAreAlignedZeroedAndApart(t *testing.T) {
	var a arena
	defer a.close()
	var all [][]byte
	for i, size := range []int{18, 5000, 300 << 20, 64, 3 << 20, 1} { // the third fits no shared slab
		b, err := a.alloc(size)
		require.NoError(t, err)
		require.Equal(t, size, len(align(b, cacheLine)))
		a.populate(b[:min(size, 10_000)])
		require.Zero(t, b[0]|b[size-1])
		b[0], b[size-1] = byte(i+1), byte(i+1)
		all = append(all, b)
	}
	for i, b := range all {
		require.Equal(t, [2]byte{byte(i + 1), byte(i + 1)}, [2]byte{b[0], b[len(b)-1]})
	}
}
