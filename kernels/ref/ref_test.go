package ref_test

import (
	"testing"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/kerneltest"
	"github.com/divkv/divkv/kernels/ref"
)

func TestContract(t *testing.T) {
	kerneltest.Run(t, func(*testing.T) kernels.Backend { return ref.New() })
}
