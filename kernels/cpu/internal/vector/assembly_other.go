//go:build !amd64 && !arm64

package vector

import "github.com/divkv/divkv/kernels/cpu/internal/isa"

func assembly(isa.Level) Unit { return Unit{} }
