package float

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

var (
	types  = []kernels.DType{kernels.F32, kernels.F16, kernels.BF16}
	phases = map[string]kernels.Phase{"decode": kernels.Decode, "prefill": kernels.Prefill}
)

func multiplier(tb testing.TB, level isa.Level, threads int) *Multiplier {
	if level > isa.Best() {
		tb.Skipf("this processor lacks %s", level)
	}
	workers := team.New(threads)
	tb.Cleanup(workers.Close)
	return New(level, workers)
}

func eachLevelAndPhase(t *testing.T, test func(*testing.T, isa.Level, kernels.Phase)) {
	for _, level := range isa.All() {
		for name, phase := range phases {
			t.Run(fmt.Sprintf("%s/%s", level, name), func(t *testing.T) { test(t, level, phase) })
		}
	}
}

func random(r *rand.Rand, values []float32) []float32 {
	for i := range values {
		values[i] = 2*r.Float32() - 1
	}
	return values
}

// fixture makes random operands beside guard pages.
type fixture struct {
	*testing.T
	*rand.Rand
	front bool
}

func (f fixture) matrix(rows, cols, gap int) kernels.Matrix {
	host := guarded(f.T, 4*((rows-1)*(cols+gap)+cols), f.front)
	random(f.Rand, kernels.As[float32](host))
	return kernels.Matrix{Buffer: kernels.Buffer{Host: host, Size: len(host)}, Rows: rows, Cols: cols, Stride: cols + gap}
}

func (f fixture) weight(m *Multiplier, dtype kernels.DType, rows, cols int, biased bool) *Weight {
	data := guarded(f.T, rows*dtype.Size(cols), f.front)
	dtype.Encode(data, random(f.Rand, make([]float32, rows*cols)))
	var bias []float32
	if biased {
		bias = random(f.Rand, make([]float32, rows))
	}
	w, err := m.Load(kernels.Tensor{Type: dtype, Rows: rows, Cols: cols, Data: data}, bias)
	require.NoError(f, err)
	return w
}

// checkMul compares a product with float64, and sees that the gaps between rows are left alone.
func checkMul(t *testing.T, m *Multiplier, level isa.Level, phase kernels.Phase, dst, x kernels.Matrix, weights []*Weight, add bool) {
	got := kernels.As[float32](dst.Buffer.Host)
	before := slices.Clone(got)
	m.Mul(phase, dst, x, weights, add)

	column, row := 0, make([]float32, x.Cols)
	for _, w := range weights {
		input := kernels.As[float32](x.Buffer.Host)
		if (level == isa.BF16 || level == isa.NEONBF16) && phase == kernels.Prefill && w.Type == kernels.BF16 {
			rounded := kernels.Tensor{Type: kernels.F32, Rows: 1, Cols: len(input), Data: x.Buffer.Host}
			input = kernels.As[float32](rounded.Convert(kernels.BF16).Convert(kernels.F32).Data)
		}
		for i := range w.Rows {
			w.Type.Decode(row, w.Tensor.Row(i))
			for token := range x.Rows {
				at, want := token*dst.Stride+column+i, 0.0
				for k, v := range row {
					want += float64(v) * float64(input[token*x.Stride+k])
				}
				if w.bias != nil {
					want += float64(w.bias[i])
				}
				if add {
					want += float64(before[at])
				}
				if !(math.Abs(float64(got[at])-want) <= 1e-7*float64(x.Cols+8)) {
					require.Failf(t, "wrong product", "%d×%d of %s, row %d, token %d of %d: got %v, want %v",
						w.Rows, w.Cols, w.Type, i, token, x.Rows, got[at], want)
				}
				before[at] = got[at]
			}
		}
		column += w.Rows
	}
	require.True(t, slices.Equal(before, got), "wrote between the rows")
}

func TestProductsMatchFloat64WithinTheirBuffers(t *testing.T) {
	shapes := []struct{ tokens, rows, cols int }{
		{1, 1, 1}, {2, 3, 7}, {3, 4, 8}, {4, 16, 16}, {5, 17, 24}, {6, 31, 33}, {7, 32, 32}, {8, 40, 40},
		{9, 64, 96}, {12, 33, 63}, {13, 100, 130}, {16, 96, 576}, {25, 36, 1030}, {3, 34, 4200}, {270, 5, 4200}, {800, 35, 20},
	}
	eachLevelAndPhase(t, func(t *testing.T, level isa.Level, phase kernels.Phase) {
		m, r := multiplier(t, level, 1), rand.New(rand.NewPCG(1, 2))
		for _, s := range shapes {
			for _, dtype := range types {
				for _, front := range []bool{false, true} {
					f := fixture{t, r, front}
					w := f.weight(m, dtype, s.rows, s.cols, r.IntN(2) == 0)
					dst, x := f.matrix(s.tokens, s.rows, r.IntN(3)), f.matrix(s.tokens, s.cols, r.IntN(3))
					checkMul(t, m, level, phase, dst, x, []*Weight{w}, front)
				}
			}
		}
	})
}

func TestWeightsOfAnyTypeAndAlignmentLieSideBySide(t *testing.T) {
	eachLevelAndPhase(t, func(t *testing.T, level isa.Level, phase kernels.Phase) {
		m, f := multiplier(t, level, 2), fixture{t, rand.New(rand.NewPCG(3, 4)), false}
		for range 20 {
			tokens, cols, columns := 1+f.IntN(30), 1+f.IntN(100), 0
			weights := make([]*Weight, 1+f.IntN(3))
			for i := range weights {
				w := f.weight(m, types[f.IntN(len(types))], 1+f.IntN(80), cols, f.IntN(2) == 0)
				w.Data = append([]byte{0}, w.Data...)[1:]
				weights[i], columns = w, columns+w.Rows
			}
			checkMul(t, m, level, phase, f.matrix(tokens, columns, 5), f.matrix(tokens, cols, 1), weights, f.IntN(2) == 0)
		}
	})
}

func TestATokenGivesTheSameBitsInAnyBatchOnAnyThreads(t *testing.T) {
	const tokens, rows = 29, 71
	eachLevelAndPhase(t, func(t *testing.T, level isa.Level, phase kernels.Phase) {
		one, three := multiplier(t, level, 1), multiplier(t, level, 3)
		f := fixture{t, rand.New(rand.NewPCG(5, 6)), false}
		for _, cols := range []int{40, 2600} {
			var weights []*Weight
			for _, dtype := range types {
				weights = append(weights, f.weight(one, dtype, rows, cols, true))
			}
			x, start := f.matrix(tokens, cols, 0), f.matrix(tokens, len(weights)*rows, 0)
			inBatches := func(m *Multiplier, size int) []byte {
				dst := start
				dst.Buffer.Host = slices.Clone(start.Buffer.Host)
				for first := 0; first < tokens; first += size {
					n := min(size, tokens-first)
					m.Mul(phase, dst.Slice(first, n), x.Slice(first, n), weights, true)
				}
				return dst.Buffer.Host
			}
			want := inBatches(one, 1)
			for _, size := range []int{2, 3, 4, 5, 7, 16, tokens} {
				assert.True(t, slices.Equal(want, inBatches(three, size)), "%d columns in batches of %d", cols, size)
			}
		}
	})
}

func TestNaNsDoNotLingerInScratch(t *testing.T) {
	eachLevelAndPhase(t, func(t *testing.T, level isa.Level, phase kernels.Phase) {
		m, f := multiplier(t, level, 1), fixture{t, rand.New(rand.NewPCG(7, 8)), false}
		for _, dtype := range types {
			w, x := f.weight(m, dtype, 47, 63, true), f.matrix(12, 63, 0)
			copy(w.Data, slices.Repeat([]byte{0xff}, len(w.Data)))
			copy(x.Buffer.Host, slices.Repeat([]byte{0xff}, x.Buffer.Size))
			m.Mul(phase, f.matrix(12, 47, 0), x, []*Weight{w}, false)

			checkMul(t, m, level, phase, f.matrix(5, 35, 0), f.matrix(5, 35, 0), []*Weight{f.weight(m, dtype, 35, 35, false)}, false)
		}
	})
}

func TestAWarmProductAllocatesNothing(t *testing.T) {
	eachLevelAndPhase(t, func(t *testing.T, level isa.Level, phase kernels.Phase) {
		m, f := multiplier(t, level, 1), fixture{t, rand.New(rand.NewPCG(9, 10)), false}
		weights := []*Weight{f.weight(m, kernels.BF16, 70, 40, true), f.weight(m, kernels.F16, 9, 40, false)}
		dst, x := f.matrix(3, 79, 0), f.matrix(3, 40, 0)
		assert.Zero(t, testing.AllocsPerRun(5, func() { m.Mul(phase, dst, x, weights, false) }))
	})
}

func TestRowLeavesOutTheBias(t *testing.T) {
	m, values := multiplier(t, isa.Portable, 1), []float32{1, 2, 3, -0.5, 0.25, 96}
	for _, dtype := range types {
		tensor := kernels.Tensor{Type: kernels.F32, Rows: 2, Cols: 3, Data: kernels.Bytes(values)}
		w, err := m.Load(tensor.Convert(dtype), []float32{7, 7})
		require.NoError(t, err)
		got := make([]float32, 3)
		w.Row(got, 1)
		assert.Equal(t, values[3:], got)
	}
}

func TestLimitsAreFiniteAndPositive(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 512 MiB")
	}
	read, flops := multiplier(t, isa.Best(), 2).Limits()
	for _, rate := range []float64{read, flops} {
		assert.Positive(t, rate)
		assert.False(t, math.IsInf(rate, 0))
	}
}

func TestLoadRefusesQuantisedTypes(t *testing.T) {
	_, err := multiplier(t, isa.Portable, 1).Load(kernels.Tensor{Type: kernels.Q8_0, Rows: 1, Cols: 32, Data: make([]byte, 34)}, nil)
	assert.ErrorContains(t, err, "q8_0")
}

func TestShapesThatDisagreeNeverReachTheKernels(t *testing.T) {
	m, f := multiplier(t, isa.Best(), 1), fixture{t, rand.New(rand.NewPCG(11, 12)), false}
	weights := []*Weight{f.weight(m, kernels.F32, 32, 32, false)}
	assert.PanicsWithValue(t, "float: a weight is not as wide as its input", func() {
		m.Mul(kernels.Decode, f.matrix(1, 32, 0), f.matrix(1, 16, 0), weights, false)
	})
	assert.PanicsWithValue(t, "float: a product does not fit its destination", func() {
		m.Mul(kernels.Decode, f.matrix(1, 31, 0), f.matrix(1, 32, 0), weights, false)
	})
}
