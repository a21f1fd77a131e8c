//go:build !amd64 && !arm64

package float

import "github.com/divkv/divkv/kernels/cpu/internal/isa"

func simdFor(isa.Level) *simd { return nil }
