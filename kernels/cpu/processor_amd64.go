package cpu

import (
	"runtime"
	"strings"

	"github.com/divkv/divkv/kernels"
)

// cpuid returns the registers EAX, EBX, ECX and EDX of a leaf.
func cpuid(leaf uint32) (a, b, c, d uint32)

// processorName returns the brand string, which fills three leaves.
func processorName() string {
	const highestLeaf, firstLeaf = 0x80000000, 0x80000002
	if highest, _, _, _ := cpuid(highestLeaf); highest < firstLeaf+2 {
		return runtime.GOARCH
	}
	var words []uint32
	for i := range uint32(3) {
		a, b, c, d := cpuid(firstLeaf + i)
		words = append(words, a, b, c, d)
	}
	return strings.Trim(string(kernels.Bytes(words)), " \x00")
}
