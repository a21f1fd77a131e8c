package kernels

import (
	"crypto/sha256"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// scripts/parity_models.py records the bytes of each type, and the digest of their values as float32s.
func TestEachTypeIsReadAndWrittenAsGGUFPyDoes(t *testing.T) {
	data, err := os.ReadFile("testdata/dtypes.json")
	require.NoError(t, err)
	var recorded map[string][]byte
	require.NoError(t, json.Unmarshal(data, &recorded))
	source := make([]float32, 256)
	F32.Decode(source, recorded["source"])
	for _, dtype := range DTypes() {
		t.Run(dtype.String(), func(t *testing.T) {
			name := strings.ToUpper(dtype.String())
			require.Len(t, recorded[name], dtype.Size(len(source)))
			values := make([]float32, len(source))
			dtype.Decode(values, recorded[name])
			for i, v := range values {
				if v == 0 {
					values[i] = 0 // the digest is of zeros without a sign
				}
			}
			digest := sha256.Sum256(Bytes(values))
			require.Equal(t, recorded[name+" digest"], digest[:])
			if dtype.BlockValues() < 256 && dtype != IQ4_NL { // gguf writes no others
				encoded := make([]byte, dtype.Size(len(source)))
				dtype.Encode(encoded, source)
				require.Equal(t, recorded[name], encoded)
			}
		})
	}
}

func TestTheOtherTypesKeepEachValueWithinALevel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// IQ4_NL's levels are uneven, and no value is further than a sixteenth of the range from one.
	for dtype, levels := range map[DType]float64{Q2_K: 3, Q3_K: 7, Q4_K: 15, Q5_K: 31, Q6_K: 63, IQ4_NL: 16} {
		for _, size := range []float64{0, 0.05, 1, 300} {
			source, values, data := make([]float32, 512), make([]float32, 512), make([]byte, dtype.Size(512))
			for i := range source {
				source[i] = float32(size * (2*random.Float64() - 1) / float64(1+i/32%3))
			}
			dtype.Encode(data, source)
			dtype.Decode(values, data)
			require.InDeltaSlice(t, source, values, 2*size/levels*1.05, "%s at size %g", dtype, size)
		}
	}
}

func TestEverySixteenBitNumberSurvivesAndTiesGoToEven(t *testing.T) {
	for _, dtype := range []DType{F16, BF16} {
		value := func(bits int) float32 {
			var v [1]float32
			dtype.Decode(v[:], Bytes([]uint16{uint16(bits)}))
			return v[0]
		}
		round := func(v float32) int {
			var bits [1]uint16
			dtype.Encode(Bytes(bits[:]), []float32{v})
			return int(bits[0])
		}
		for bits := range 1 << 16 {
			v, next := value(bits), value(bits+1)
			if v != v {
				require.True(t, math.IsNaN(float64(value(round(v)))))
				continue
			}
			if round(v) != bits {
				t.Fatalf("%s %#x comes back as %#x", dtype, bits, round(v))
			}
			if tie := v + (next-v)/2; !math.IsNaN(float64(next)) && !math.IsInf(float64(next), 0) && round(tie) != bits+bits%2 {
				t.Fatalf("%s rounds the tie above %#x to %#x", dtype, bits, round(tie))
			}
		}
	}
}
