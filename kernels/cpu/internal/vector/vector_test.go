package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

var (
	lengths = []int{2, 8, 14, 16, 18, 64, 80, 130}
	inf     = float32(math.Inf(1))
	nan     = float32(math.NaN())
)

// rig is one Unit under test. Its slices end at a fence.
type rig struct {
	*testing.T
	Unit
	rng *rand.Rand
}

func eachUnit(t *testing.T, test func(r rig)) {
	for _, level := range isa.All() {
		t.Run(level.String(), func(t *testing.T) {
			if level > isa.Best() {
				t.Skipf("this processor lacks %s", level)
			}
			test(rig{t, New(level), rand.New(rand.NewPCG(1, 2))})
		})
	}
}

func (r rig) fill(n int, f func(i int) float64) []float32 {
	x := kernels.As[float32](fenced(r.T, 4*n))
	for i := range x {
		x[i] = float32(f(i))
	}
	return x
}

func (r rig) normal(n int) []float32 {
	return r.fill(n, func(int) float64 { return r.rng.NormFloat64() })
}

// near allows an error relative to the wanted value, or to 1 if that is larger.
func (r rig) near(what string, got []float32, tolerance float64, want func(i int) float64) {
	r.Helper()
	for i, v := range got {
		if w := want(i); !(math.Abs(float64(v)-w) <= tolerance*max(math.Abs(w), 1)) {
			r.Fatalf("%s: element %d of %d is %g, want %g", what, i, len(got), v, w)
		}
	}
}

func sum(n int, term func(i int) float32) (total float64) {
	for i := range n {
		total += float64(term(i))
	}
	return total
}

func TestElementwiseLoopsMatchTheirFormulasAtEveryLength(t *testing.T) {
	eachUnit(t, func(r rig) {
		for _, n := range lengths {
			x, y, dst := r.normal(n), r.normal(n), r.normal(n)
			x[0], x[1] = -200, 200
			check := func(what string, want func(x, y float64) float64) {
				r.near(what, dst, 1e-6, func(i int) float64 { return want(float64(x[i]), float64(y[i])) })
			}
			r.Scale(dst, x, 2)
			r.Add(dst, y)
			check("Scale and Add", func(x, y float64) float64 { return 2*x + y })
			r.Normalize(dst, x, y, 0.5, 3)
			check("Normalize", func(x, y float64) float64 { return (x - 0.5) * 3 * y })
			r.Gate(dst, x, y)
			check("Gate", func(x, y float64) float64 { return x / (1 + math.Exp(-x)) * y })
			copy(dst, x)
			r.GELU(dst)
			check("GELU", func(x, _ float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) })
			copy(dst, x)
			r.ExactGELU(dst)
			check("ExactGELU", func(x, _ float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) })

			require.InDelta(r, sum(n, func(i int) float32 { return y[i] }), r.Sum(y), 1e-4)
			require.InEpsilon(r, sum(n, func(i int) float32 { return (y[i] - 1) * (y[i] - 1) }), r.Squares(y, 1), 1e-5)

			x = r.normal(n)
			r.Rotate(dst, x, y, 2)
			r.near("Rotate", dst, 1e-5, func(i int) float64 {
				j := i % (n / 2)
				z := 2 * complex(x[j], x[n/2+j]) * complex(y[j], y[n/2+j])
				return float64([]float32{real(z), imag(z)}[i/(n/2)])
			})
		}
	})
}

func TestMaxAndFindSeeEveryPlaceAndPassOverNaN(t *testing.T) {
	eachUnit(t, func(r rig) {
		for _, n := range lengths {
			x := r.normal(n)
			for i := range x {
				for j := range x {
					x[j] = []float32{nan, -7, -inf}[j%3]
				}
				require.Equal(r, n, r.Find(x, -5))
				x[i] = -5
				require.Equal(r, float32(-5), r.Max(x))
				x[n-1] = -5
				require.Equal(r, i, r.Find(x, -5))
			}
		}
	})
}

func TestExp2IsAccurateExactAtZeroAndNeverSubnormal(t *testing.T) {
	eachUnit(t, func(r rig) {
		x := r.fill(10_003, func(i int) float64 { return -float64(i) / 64.1 })
		x[17] = -inf
		dst := r.normal(len(x))
		total := r.Exp2(dst, x, 0, 1)
		require.InEpsilon(r, sum(len(x), func(i int) float32 { return dst[i] }), total, 1e-5)
		require.Equal(r, float32(1), dst[0])
		for i, v := range dst {
			if x[i] < -126 {
				require.Zero(r, v, "2^%g", x[i])
			} else {
				require.InEpsilon(r, math.Exp2(float64(x[i])), v, 3e-7, "2^%g", x[i])
			}
		}
	})
}

func TestConversionsGiveTheContractsBytes(t *testing.T) {
	eachUnit(t, func(r rig) {
		for _, size := range []float64{0, 1e-20, 1e-6, 1, 3e4} {
			x := r.fill(32*9, func(int) float64 { return r.rng.NormFloat64() * size })
			for i := range 32 { // halves, which must round away from zero
				x[i] = []float32{127, float32(i) - 16.5}[min(i, 1)]
			}
			for dtype, encode := range map[kernels.DType]func([]byte, []float32){kernels.F16: r.Narrow, kernels.Q8_0: r.EncodeQ8} {
				want := make([]byte, dtype.Size(len(x)))
				got := fenced(r.T, len(want))
				dtype.Encode(want, x)
				encode(got, x)
				require.Equal(r, want, got, "%s of size %g", dtype, size)
			}
			halves, want, got := fenced(r.T, 2*83), make([]float32, 83), r.normal(83)
			r.Narrow(halves, x[:83])
			kernels.F16.Decode(want, halves)
			r.Widen(got, halves)
			require.Equal(r, want, got)
		}
	})
}

func TestStreamCopiesAtAnyAlignment(t *testing.T) {
	eachUnit(t, func(r rig) {
		for _, n := range lengths {
			src := r.normal(n)
			for _, dst := range [][]float32{r.normal(n), Make(n)} {
				r.Stream(kernels.Bytes(dst), kernels.Bytes(src))
				require.Equal(r, src, dst)
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	eachUnit(t, func(r rig) {
		for _, shape := range [][2]int{{8, 8}, {19, 24}, {16, 6}, {48, 64}} {
			rows, cols := shape[0], shape[1]
			src, dst := r.normal((rows-1)*(cols+3)+cols), r.normal((cols-1)*(rows+1)+rows)
			want := slices.Clone(dst)
			for i := range rows * cols {
				want[i%cols*(rows+1)+i/cols] = src[i/cols*(cols+3)+i%cols]
			}
			r.Transpose(dst, rows+1, src, cols+3, rows, cols)
			require.Equal(r, want, dst)
		}
	})
}

func TestCombineReadsEveryFormForAnyNumberOfOutputs(t *testing.T) {
	eachUnit(t, func(r rig) {
		for form, cols := range map[Form]int{F32: 86, F16: 80, ScaledColumns: 128, ScaledBlocks: 96} {
			if r.Portable() && form != F32 {
				continue
			}
			const count = 5
			m := Rows{Form: form, Count: count, Cols: cols, Stride: cols * formBytes[form]}
			m.Data, m.Scales = fenced(r.T, count*m.Stride), r.normal(max(cols, count*cols/32))
			values := r.fill(count*cols, func(int) float64 { return float64(r.rng.IntN(255) - 127) })
			switch form {
			case F32:
				kernels.F32.Encode(m.Data, values)
			case F16:
				kernels.F16.Encode(m.Data, values)
			default:
				for i, v := range values {
					m.Data[i] = byte(int8(v))
					values[i] *= m.Scales[map[Form]int{ScaledColumns: i % cols, ScaledBlocks: i / 32}[form]]
				}
			}
			for outputs := 1; outputs <= 9; outputs++ {
				dst, weights := r.normal(outputs*cols), r.normal(outputs*count)
				old := slices.Clone(dst)
				r.Combine(dst, cols, weights, count, outputs, &m, fenced(r.T, 1))
				r.near("Combine", dst, 1e-4, func(i int) float64 {
					return float64(old[i]) + sum(count, func(k int) float32 { return weights[i/cols*count+k] * values[k*cols+i%cols] })
				})
			}
		}
	})
}

// Equal elements of one sign make the largest integer sums.
func TestFixedPointDoesNotOverflow(t *testing.T) {
	r := rig{T: t, Unit: New(isa.Best())}
	if r.Fixed() == nil {
		t.Skipf("this processor lacks %s", isa.VNNI)
	}
	const dim, keys = 256, 64
	all := func(n int, v float64) []float32 { return r.fill(n, func(int) float64 { return v }) }
	f, q, k := r.Fixed(), NewPacked(dim, fixedWidth), NewPacked(dim, keys)
	v, p, scores := NewPacked(keys, dim), NewPacked(keys, fixedWidth), all((keys+1)*fixedWidth, 0)
	f.PackColumns(&q, all(dim*fixedWidth, 3), fixedWidth)
	f.PackColumns(&k, all(dim*keys, -65504), keys)
	f.Product(scores, &k, &q, keys, dim, fixedWidth, nil, nil)
	r.near("scores", scores[:keys*fixedWidth], 5e-4, func(int) float64 { return -3 * 65504 * dim })

	sums, total, fade := all(dim*fixedWidth, 0), all(fixedWidth, 0), all(fixedWidth, 0)
	f.PackRows(&v, all(keys*dim, 65504))
	f.Softmax(&p, scores, keys, fixedWidth, all(fixedWidth, -math.MaxFloat32), total, fade, &v)
	f.Product(sums, &v, &p, dim, keys, fixedWidth, fade, nil)
	r.near("total", total, 0, func(int) float64 { return keys })
	r.near("sums", sums, 5e-4, func(int) float64 { return 65504 * keys })
}
