package datapath

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	f.Add(example().Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := parse(data); err == nil {
			again, err := parse(a.Bytes())
			require.NoError(t, err)
			require.Equal(t, a, again)
		}
	})
}
