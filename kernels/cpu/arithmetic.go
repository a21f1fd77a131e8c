package cpu

import (
	"fmt"
	"runtime"

	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// arithmeticVersion is raised by any change to a bit of a result, or to the order of a page's bytes.
const arithmeticVersion = 1

// arithmetic returns kernels.Info.Arithmetic. Every level has parts in plain Go, which round as the
// architecture and the compiler's settings have it.
func arithmetic(level isa.Level) string {
	name := fmt.Sprintf("cpu v%d %s %s", arithmeticVersion, runtime.GOARCH, level)
	if squareLessOne(1+0x1p-12) != 0x1p-11 {
		name += " fused"
	}
	if runtime.GOARCH == "amd64" && isa.Best() == isa.Portable {
		name += " old" // math.Exp uses FMA where the processor has it
	}
	return name
}

// squareLessOne keeps the square's low bits only if the compiler fuses products with sums.
//
//go:noinline
func squareLessOne(x float32) float32 { return x*x - 1 }
