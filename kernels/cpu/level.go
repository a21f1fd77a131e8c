package cpu

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// Level is an instruction set that there are kernels for.
type Level struct {
	Name      string // such as "avx2"
	Available bool   // this processor and operating system support it
}

// Levels lists every level of this architecture, from portable Go upwards. Each includes those before it.
func Levels() []Level {
	var all []Level
	for _, level := range isa.All() {
		all = append(all, Level{Name: level.String(), Available: level <= isa.Best()})
	}
	return all
}

// processor is the levels of an architecture, the highest that one processor has, and its fastest.
type processor struct {
	levels        []isa.Level
	best, fastest isa.Level
}

// chooseLevel returns the level that a name selects, and what Info calls it.
func (p processor) chooseLevel(name string) (isa.Level, string, error) {
	if name == "" && (p.fastest == isa.VNNI || p.fastest == isa.BF16) {
		return p.fastest, isa.AVX512.String(), nil
	}
	name = cmp.Or(name, p.fastest.String())
	var available []string
	problem := "there is no CPU level %q"
	for _, level := range p.levels {
		switch {
		case level <= p.best && level.String() == name:
			return level, name, nil
		case level <= p.best:
			available = append(available, level.String())
		case level.String() == name:
			problem = "this processor lacks the instructions of CPU level %q"
		}
	}
	return 0, "", fmt.Errorf(problem+"; choose from %s", name, strings.Join(available, ", "))
}
