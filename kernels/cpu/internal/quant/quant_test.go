package quant

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

var (
	types  = slices.DeleteFunc(kernels.DTypes(), func(t kernels.DType) bool { return t.BlockValues() == 1 })
	levels = slices.DeleteFunc(isa.All(), func(l isa.Level) bool { return l == isa.BF16 || l == isa.NEONBF16 }) // they add nothing here
	phases = []kernels.Phase{kernels.Decode, kernels.Prefill}
)

func eachLevel(t *testing.T, test func(*testing.T, isa.Level)) {
	for _, level := range levels {
		t.Run(level.String(), func(t *testing.T) {
			if level > isa.Best() {
				t.Skipf("this processor lacks %s", level)
			}
			test(t, level)
		})
	}
}

func eachKernel(t *testing.T, test func(*testing.T, isa.Level, kernels.DType)) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		for _, dtype := range types {
			t.Run(dtype.String(), func(t *testing.T) { test(t, level, dtype) })
		}
	})
}

func newMultiplier(t testing.TB, level isa.Level, threads int) *Multiplier {
	workers := team.New(threads)
	m := New(level, workers)
	t.Cleanup(workers.Close)
	t.Cleanup(m.Close)
	return m
}

func load(t testing.TB, m *Multiplier, tensor kernels.Tensor, bias []float32) *Weight {
	require.NoError(t, tensor.Check(bias))
	w, err := m.Load(tensor, bias)
	require.NoError(t, err)
	return w
}

// tensorOf fills a tensor with the given bytes, apart from its half-precision scales.
func tensorOf(rng *rand.Rand, dtype kernels.DType, rows, cols int, next func() byte) kernels.Tensor {
	data := make([]byte, rows*dtype.Size(cols))
	for i := range data {
		data[i] = next()
	}
	halves := map[kernels.DType][]int{
		kernels.Q4_1: {0, 2}, kernels.Q5_1: {0, 2}, kernels.Q2_K: {80, 82}, kernels.Q3_K: {108},
		kernels.Q4_K: {0, 2}, kernels.Q5_K: {0, 2}, kernels.Q6_K: {208},
	}[dtype]
	if halves == nil {
		halves = []int{0}
	}
	for b := range slices.Chunk(data, dtype.Size(dtype.BlockValues())) {
		for _, at := range halves {
			kernels.F16.Encode(b[at:], []float32{float32(rng.NormFloat64()) / 512})
		}
	}
	return kernels.Tensor{Type: dtype, Rows: rows, Cols: cols, Data: data}
}

// randomTensor has bit patterns that no encoder writes, such as a Q8_0 level of -128.
func randomTensor(rng *rand.Rand, dtype kernels.DType, rows, cols int) kernels.Tensor {
	return tensorOf(rng, dtype, rows, cols, func() byte { return byte(rng.Uint32()) })
}

func normals(rng *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return values
}

func matrixOf(values []float32, rows, cols, stride int) kernels.Matrix {
	host := kernels.Bytes(values)
	return kernels.Matrix{Buffer: kernels.Buffer{Host: host, Size: len(host)}, Rows: rows, Cols: cols, Stride: stride}
}

func randomMatrix(rng *rand.Rand, rows, cols, gap int) kernels.Matrix {
	return matrixOf(normals(rng, rows*(cols+gap)-gap), rows, cols, cols+gap)
}

func values(m kernels.Matrix) []float32 { return kernels.As[float32](m.Buffer.Host) }

// snap moves x to numbers that 8 bits hold exactly, so that only float32 rounding is left to allow for.
func snap(rng *rand.Rand, x kernels.Matrix) {
	for r := range x.Rows {
		for b := range slices.Chunk(x.Row(r), blockCols) {
			scale := float32(math.Ldexp(1, rng.IntN(6)-8))
			for i := range b {
				b[i] = scale * float32(rng.IntN(255)-127)
			}
			b[rng.IntN(blockCols)] = scale * float32(254*rng.IntN(2)-127)
		}
	}
}

// checkProduct compares Mul with float64, and checks that the gaps in dst are left alone.
func checkProduct(t *testing.T, m *Multiplier, phase kernels.Phase, dst, x kernels.Matrix, tensors []kernels.Tensor, biases [][]float32,
	add bool) {
	t.Helper()
	var weights []*Weight
	for i, tensor := range tensors {
		weights = append(weights, load(t, m, tensor, biases[i]))
	}
	before := slices.Clone(values(dst))
	m.Mul(phase, dst, x, weights, add)

	column, row := 0, make([]float32, x.Cols)
	for n, tensor := range tensors {
		for i := range tensor.Rows {
			tensor.Type.Decode(row, tensor.Row(i))
			for r := range x.Rows {
				var want float64
				if biases[n] != nil {
					want = float64(biases[n][i])
				}
				if add {
					want += float64(before[r*dst.Stride+column])
				}
				size := 1.0
				for c, v := range x.Row(r) {
					want += float64(v) * float64(row[c])
					size += math.Abs(float64(v) * float64(row[c]))
				}
				if got := dst.Row(r)[column]; !(math.Abs(float64(got)-want) <= 2e-6*size) {
					t.Fatalf("%d rows by %d×%d of %s: output %d of row %d is %g, not %g", x.Rows, tensor.Rows, tensor.Cols, tensor.Type,
						i, r, got, want)
				}
			}
			column++
		}
	}
	for i, v := range values(dst) {
		if i%dst.Stride >= dst.Cols && v != before[i] {
			t.Fatalf("element %d lies between two rows and was changed", i)
		}
	}
}

func TestProductsMatchFloat64(t *testing.T) {
	shapes := []struct{ rows, outputs, groups int }{
		{1, 1, 1}, {1, 64, 3}, {2, 33, 2}, {3, 7, 5}, {4, 96, 1}, {5, 40, 2}, {6, 31, 3}, {7, 65, 1}, {16, 24, 2}, {17, 70, 1},
		{1, 700, 4}, {2, 333, 2}, {3, 105, 1}, {3, 64, 2}, {301, 9, 1},
	}
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		rng, m := rand.New(rand.NewPCG(1, 2)), newMultiplier(t, level, 1)
		for i, s := range shapes {
			for p, phase := range phases {
				cols := s.groups * dtype.BlockValues()
				x, dst := randomMatrix(rng, s.rows, cols, 3*p), randomMatrix(rng, s.rows, s.outputs, 5*p)
				snap(rng, x)
				var bias []float32
				if (i+p)%2 == 0 {
					bias = normals(rng, s.outputs)
				}
				checkProduct(t, m, phase, dst, x, []kernels.Tensor{randomTensor(rng, dtype, s.outputs, cols)}, [][]float32{bias},
					i/2%2 == p)
			}
		}
	})
}

func TestWeightsOfEveryTypeLieSideBySide(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng, m := rand.New(rand.NewPCG(3, 4)), newMultiplier(t, level, 3)
		var tensors []kernels.Tensor
		var biases [][]float32
		outputs := 0
		for i, dtype := range types {
			tensors, biases = append(tensors, randomTensor(rng, dtype, 5+27*i, 256)), append(biases, normals(rng, 5+27*i))
			outputs += 5 + 27*i
		}
		for _, rows := range []int{1, 9, 20} {
			x := randomMatrix(rng, rows, 256, 0)
			snap(rng, x)
			checkProduct(t, m, kernels.Prefill, randomMatrix(rng, rows, outputs, 1), x, tensors, biases, true)
		}
	})
}

func TestExtremeLevelsDoNotSaturate(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		rng, m := rand.New(rand.NewPCG(5, 6)), newMultiplier(t, level, 1)
		x := matrixOf(append(slices.Repeat([]float32{127}, 256), slices.Repeat([]float32{-127}, 256)...), 2, 256, 256)
		for _, b := range []byte{0, 0x7f, 0x80, 0xff} {
			tensor := tensorOf(rng, dtype, 3, 256, func() byte { return b })
			checkProduct(t, m, kernels.Decode, randomMatrix(rng, 2, 3, 0), x, []kernels.Tensor{tensor}, [][]float32{nil}, false)
		}
	})
}

func TestActivationsRoundToTheNearestLevelOfTheirOwnBlock(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		const cols = 5 * blockCols
		rng, m := rand.New(rand.NewPCG(7, 8)), newMultiplier(t, level, 1)
		identity := kernels.Tensor{Type: kernels.Q8_0, Rows: cols, Cols: cols, Data: make([]byte, cols*kernels.Q8_0.Size(cols))}
		for i := range cols {
			b := identity.Row(i)[kernels.Q8_0.Size(i):]
			kernels.F16.Encode(b, []float32{1})
			b[2+i%blockCols] = 1
		}
		x, got := normals(rng, cols), make([]float32, cols)
		for i := range blockCols {
			x[32+i], x[64+i], x[96+i] = 0, x[64+i]*1e-30, x[96+i]*1e30
		}
		x[5] = -20000
		m.Mul(kernels.Decode, matrixOf(got, 1, cols, cols), matrixOf(x, 1, cols, cols), []*Weight{load(t, m, identity, nil)}, false)
		for i, v := range x {
			b := x[i/blockCols*blockCols:][:blockCols]
			step := float64(max(slices.Max(b), -slices.Min(b))) / 127
			require.InDelta(t, v, got[i], 0.5001*step, "column %d", i)
		}
	})
}

func TestANonFiniteInputSpoilsOnlyItsOwnRow(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		rng, m := rand.New(rand.NewPCG(9, 10)), newMultiplier(t, level, 1)
		x, dst := randomMatrix(rng, 3, 256, 0), randomMatrix(rng, 3, 10, 0)
		x.Row(0)[77], x.Row(2)[200] = float32(math.NaN()), float32(math.Inf(-1))
		m.Mul(kernels.Decode, dst, x, []*Weight{load(t, m, randomTensor(rng, dtype, 10, 256), nil)}, false)
		for i, v := range values(dst) {
			require.Equal(t, i/10 == 1, v-v == 0, "output %d is %g", i, v)
		}
	})
}

func TestARowIsTheSameInAnyBatchOnAnyThreads(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		const rows, outputs, cols = 40, 75, 512
		rng := rand.New(rand.NewPCG(11, 12))
		tensor, bias, x := randomTensor(rng, dtype, outputs, cols), normals(rng, outputs), randomMatrix(rng, rows, cols, 0)
		var want kernels.Matrix
		for _, threads := range []int{1, 3} {
			m := newMultiplier(t, level, threads)
			weights := []*Weight{load(t, m, tensor, bias)}
			if threads == 1 {
				want = randomMatrix(rng, rows, outputs, 0)
				m.Mul(kernels.Prefill, want, x, weights, false)
			}
			for i, n := range []int{1, 2, 3, 4, 5, 6, 7, 16, 17, rows} {
				first, got := rng.IntN(rows-n+1), randomMatrix(rng, n, outputs, 0)
				m.Mul(phases[(i+threads/2)%2], got, x.Slice(first, n), weights, false)
				require.Equal(t, want.Slice(first, n).Buffer.Host, got.Buffer.Host, "%d rows on %d threads", n, threads)
			}
		}
	})
}

// ARM's levels differ only in how they come by the same integer sums.
func TestEveryNEONLevelGivesTheSameBits(t *testing.T) {
	if isa.Best() < isa.NEONDot {
		t.Skipf("this processor lacks %s", isa.NEONDot)
	}
	for _, dtype := range types {
		rng := rand.New(rand.NewPCG(23, 24))
		tensor, bias, x := randomTensor(rng, dtype, 19, 512), normals(rng, 19), randomMatrix(rng, 11, 512, 0)
		at := func(level isa.Level) []byte {
			m, dst := newMultiplier(t, level, 1), randomMatrix(rng, x.Rows, tensor.Rows, 0)
			m.Mul(kernels.Prefill, dst, x, []*Weight{load(t, m, tensor, bias)}, false)
			return dst.Buffer.Host
		}
		require.Equal(t, at(isa.NEON), at(isa.Best()), dtype)
	}
}

func TestRowDecodesExactly(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		rng := rand.New(rand.NewPCG(13, 14))
		tensor := randomTensor(rng, dtype, 37, 512)
		w := load(t, newMultiplier(t, level, 1), tensor, normals(rng, 37))
		rows, cols := w.Shape()
		require.Equal(t, [2]int{37, 512}, [2]int{rows, cols})
		want, got := make([]float32, cols), make([]float32, cols)
		for i := range rows {
			dtype.Decode(want, tensor.Row(i))
			w.Row(got, i)
			require.Equal(t, kernels.Bytes(want), kernels.Bytes(got), "row %d", i)
		}
	})
}

func TestWholePanelsTakeTheBytesOfTheFile(t *testing.T) {
	eachKernel(t, func(t *testing.T, level isa.Level, dtype kernels.DType) {
		tensor := randomTensor(rand.New(rand.NewPCG(15, 16)), dtype, maxWidth, 256)
		want := len(tensor.Data)
		if dtype == kernels.Q3_K {
			want += 4 * tensor.Rows // a block's sixteen 6-bit scales take a byte each
		}
		require.Equal(t, want, len(load(t, newMultiplier(t, level, 1), tensor, nil).data))
	})
}

func TestAWarmDecodeAllocatesNothing(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng, m := rand.New(rand.NewPCG(17, 18)), newMultiplier(t, level, 2)
		weights := []*Weight{load(t, m, randomTensor(rng, kernels.Q8_0, 70, 256), nil),
			load(t, m, randomTensor(rng, kernels.Q4_K, 30, 256), nil)}
		x, dst := randomMatrix(rng, 4, 256, 0), randomMatrix(rng, 4, 100, 0)
		require.Zero(t, testing.AllocsPerRun(5, func() {
			weights[1].Row(x.Row(0), 3)
			m.Mul(kernels.Decode, dst, x, weights, false)
		}))
	})
}

func TestLoadRefusesAFloatType(t *testing.T) {
	_, err := newMultiplier(t, isa.Portable, 1).Load(kernels.Tensor{Type: kernels.F16, Rows: 1, Cols: 1, Data: make([]byte, 2)}, nil)
	require.EqualError(t, err, "f16 is not a quantised type")
}

func TestWeightsOutliveTheirTensors(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(19, 20)), newMultiplier(t, isa.Best(), 2)
	tensor, bias, x := randomTensor(rng, kernels.Q8_0, 40, 64), normals(rng, 40), randomMatrix(rng, 1, 64, 0)
	weights, before, after := []*Weight{load(t, m, tensor, bias)}, randomMatrix(rng, 1, 40, 0), randomMatrix(rng, 1, 40, 0)
	m.Mul(kernels.Decode, before, x, weights, false)
	clear(tensor.Data)
	clear(bias)
	m.Mul(kernels.Decode, after, x, weights, false)
	require.Equal(t, values(before), values(after))
}

// The packers are AVX2 at every level, so one processor checks every layout.
func TestPackersWriteWhatPlainGoDoes(t *testing.T) {
	if setFor(isa.Best()).packers == nil {
		t.Skip("this processor lacks avx2")
	}
	for _, level := range isa.All() {
		for _, dtype := range types {
			tensor := randomTensor(rand.New(rand.NewPCG(21, 22)), dtype, 2*maxWidth+11, 768)
			fast, plain, set := newMultiplier(t, level, 2), newMultiplier(t, level, 1), *setFor(level)
			set.packers, plain.product.set = nil, &set
			require.Equal(t, load(t, plain, tensor, nil).data, load(t, fast, tensor, nil).data, "%s at %s", dtype, level)
		}
	}
}
