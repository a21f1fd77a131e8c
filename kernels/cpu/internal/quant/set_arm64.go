package quant

import (
	"maps"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

func setFor(level isa.Level) *instructionSet {
	switch {
	case level >= isa.NEONI8MM:
		i8mm := dot
		i8mm.paired, i8mm.kernels = true, maps.Clone(dot.kernels)
		i8mm.kernels[kernels.Q8_0] = i8mmQ8_0
		return &i8mm
	case level == isa.NEONDot:
		return &dot
	case level == isa.NEON:
		return &neon
	}
	return &portable
}

var neon = instructionSet{width: 8, quantise: quantiseNEON, kernels: map[kernels.DType]kernel{
	kernels.Q8_0:   neonQ8_0,
	kernels.Q4_0:   neonQ4_0,
	kernels.Q5_0:   neonQ5_0,
	kernels.Q5_1:   neonQ5_1,
	kernels.Q4_K:   neonQ4_K,
	kernels.Q5_K:   neonQ5_K,
	kernels.Q6_K:   neonQ6_K,
	kernels.Q4_1:   neonQ4_1,
	kernels.Q2_K:   neonQ2_K,
	kernels.Q3_K:   neonQ3_K,
	kernels.IQ4_NL: neonIQ4_NL,
}}

var dot = instructionSet{width: 8, quantise: quantiseNEON, kernels: map[kernels.DType]kernel{
	kernels.Q8_0:   dotQ8_0,
	kernels.Q4_0:   dotQ4_0,
	kernels.Q5_0:   dotQ5_0,
	kernels.Q5_1:   dotQ5_1,
	kernels.Q4_K:   dotQ4_K,
	kernels.Q5_K:   dotQ5_K,
	kernels.Q6_K:   dotQ6_K,
	kernels.Q4_1:   dotQ4_1,
	kernels.Q2_K:   dotQ2_K,
	kernels.Q3_K:   dotQ3_K,
	kernels.IQ4_NL: dotIQ4_NL,
}}
