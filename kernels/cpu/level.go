package cpu

import (
	"fmt"
	"strings"

	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// Level is an instruction set that there are kernels for.
type Level struct {
	Name      string // such as "avx2"
	Available bool   // this processor and operating system support it
}

// Levels lists every level, from portable Go upwards. Each includes those before it.
func Levels() []Level {
	var all []Level
	for _, level := range isa.All() {
		all = append(all, Level{Name: level.String(), Available: level <= isa.Best()})
	}
	return all
}

// chooseLevel returns the level that a name selects where best is the highest, and what Info calls it.
func chooseLevel(name string, best isa.Level) (isa.Level, string, error) {
	if name == "" {
		return best, min(best, isa.AVX512).String(), nil
	}
	var available []string
	problem := "there is no CPU level %q"
	for _, level := range isa.All() {
		switch {
		case level <= best && level.String() == name:
			return level, name, nil
		case level <= best:
			available = append(available, level.String())
		case level.String() == name:
			problem = "this processor lacks the instructions of CPU level %q"
		}
	}
	return 0, "", fmt.Errorf(problem+"; choose from %s", name, strings.Join(available, ", "))
}
