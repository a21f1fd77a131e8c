package blob

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzUnseal is slow on a whole header, for which it derives a key.
func FuzzUnseal(f *testing.F) {
	sealed, err := os.ReadFile("testdata/v1.sealed")
	require.NoError(f, err)
	f.Add(sealed[:sealHeader-1])
	f.Add(sealed[:sealHeader])
	f.Fuzz(func(t *testing.T, data []byte) {
		opened, err := Unseal("a passphrase that sealed nothing", data)
		require.Error(t, err)
		require.Nil(t, opened)
	})
}
