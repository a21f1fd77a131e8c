package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
)

func FuzzPlacements(f *testing.F) {
	for _, list := range []string{"l1=gpu:1,l2=host, L3=numa:2", "emulated:300ns:30GB/s", "l2=dax:/dev/dax0.0,l3=file:a,b", "auto"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var got, again engine.Placements
		if got.Set(list) == nil {
			require.NoError(t, again.Set(got.String()))
			require.Equal(t, got, again)
		}
	})
}
