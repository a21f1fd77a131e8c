//go:build !amd64 && !arm64

package quant

import "github.com/divkv/divkv/kernels/cpu/internal/isa"

func setFor(isa.Level) *instructionSet { return &portable }
