package cuda

import (
	"errors"

	"github.com/divkv/divkv/kernels"
)

var errAbsent = errors.New("this build has no CUDA; it needs Linux and no nocuda build tag")

func devices() ([]Device, error) { return nil, errAbsent }

func open(int) (kernels.Backend, error) { return nil, errAbsent }
