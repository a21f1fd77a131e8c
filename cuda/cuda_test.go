package cuda_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/cuda"
	"github.com/divkv/divkv/cuda/cudatest"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/kerneltest"
)

func TestContract(t *testing.T) {
	kerneltest.Run(t, func(t *testing.T) kernels.Backend {
		cudatest.Driver(t)
		b, err := cuda.Open(0)
		require.NoError(t, err)
		return b
	})
}
