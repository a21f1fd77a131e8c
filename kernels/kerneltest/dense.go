package kerneltest

import (
	"fmt"
	"math"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

// weight is a loaded weight beside the numbers that it stands for.
type weight struct {
	kernels.Weight
	dtype kernels.DType
	rows  [][]float32
	bias  []float32
}

func (r *rig) weight(dtype kernels.DType, rows, cols int, biased bool) weight {
	w := weight{dtype: dtype, rows: r.normalRows(rows, cols, 1/math.Sqrt(float64(cols)))}
	// Files do not align their tensors beyond two bytes.
	data := make([]byte, 2+rows*dtype.Size(cols))[2:]
	tensor := kernels.Tensor{Type: dtype, Rows: rows, Cols: cols, Data: data}
	for i, row := range w.rows {
		for j := range row {
			row[j] *= float32(1+(i+j/16)%4) / 3 // so that neighbouring scales differ
		}
		dtype.Encode(tensor.Row(i), row)
		dtype.Decode(row, tensor.Row(i))
	}
	if biased {
		w.bias = r.normal(rows, 1)
	}
	var err error
	w.Weight, err = r.b.Load(tensor, w.bias)
	require.NoError(r, err)
	return w
}

// times returns element j of x·Wᵀ + bias. Its tolerance lets a back end round x as coarsely as the
// weight is rounded, and round F32 weights not at all.
func (w weight) times(x []float32, j int) (value, tolerance float64) {
	var xx, ww float64
	for k, v := range w.rows[j] {
		value += float64(x[k]) * float64(v)
		xx, ww = xx+float64(x[k])*float64(x[k]), ww+float64(v)*float64(v)
	}
	if w.bias != nil {
		value += float64(w.bias[j])
	}
	relative := 4e-2
	switch w.dtype {
	case kernels.F32:
		relative = 2e-5
	case kernels.F16:
		relative = 2e-3
	case kernels.BF16:
		relative = 1.5e-2
	}
	return value, 1e-6 + relative*math.Sqrt(xx*ww/float64(len(x)))
}

// width returns a number of columns that suits the type, near n and seldom round.
func width(dtype kernels.DType, n int) int {
	block := max(dtype.BlockValues(), 8)
	return (n + block - 1) / block * block
}

func testEmbed(r *rig) {
	for i, dtype := range kernels.DTypes() {
		cols := width(dtype, 72)
		table, places := r.weight(dtype, 37, cols, false), r.weight(kernels.F16, 16, cols, false)
		plan, dst := r.plainPlan(phases[i%2], 5, 37), r.matrix(r.normalRows(5, cols, 1))
		r.run(plan, func() { r.b.Embed(dst, table.Weight, nil) })
		r.near(dtype.String(), r.read(dst), func(i, j int) (float64, float64) {
			return float64(table.rows[plan.Tokens[i]][j]), 1e-7
		})
		plan = r.plainPlan(phases[i%2], 5, 37)
		r.run(plan, func() { r.b.Embed(dst, table.Weight, places.Weight) })
		r.near(dtype.String()+" with positions", r.read(dst), func(i, j int) (float64, float64) {
			return float64(table.rows[plan.Tokens[i]][j] + places.rows[plan.Positions[i]][j]), 1e-6
		})
	}
}

func testNorm(r *rig) {
	for _, c := range []struct {
		width, groups   int
		center, inPlace bool
	}{{576, 1, false, false}, {24, 3, false, true}, {77, 1, true, false}, {1100, 1, true, true}, {6, 2, false, false}} {
		in, gain, bias := r.normalRows(3, c.width*c.groups, 3), r.normal(c.width, 1), make([]float32, c.width)
		for j := range in[1] {
			in[1][j] += 20
			in[2][j] *= 1e-3 // where epsilon matters
		}
		norm := kernels.Norm{Width: c.width, Gain: r.upload(gain), Center: c.center, Epsilon: 1e-5}
		if c.center {
			bias = r.normal(c.width, 1)
			norm.Bias = r.upload(bias)
		}
		x, dst := r.matrix(in), r.matrix(r.normalRows(3, c.width*c.groups, 1))
		if c.inPlace {
			dst = x
		}
		r.run(r.plainPlan(kernels.Prefill, 3, 8), func() { r.b.Norm(dst, x, norm) })
		r.near(fmt.Sprintf("%+v", c), r.read(dst), func(i, j int) (float64, float64) {
			var mean, square float64
			for _, v := range in[i][j/c.width*c.width:][:c.width] {
				mean += float64(v) / float64(c.width)
				square += float64(v) * float64(v) / float64(c.width)
			}
			if !c.center {
				mean = 0
			}
			return (float64(in[i][j])-mean)/math.Sqrt(square-mean*mean+1e-5)*float64(gain[j%c.width]) + float64(bias[j%c.width]), 1e-4
		})
	}
}

var activations = [...]struct {
	of       func(float64) float64
	steepest float64 // slope
}{
	kernels.SiLU: {func(v float64) float64 { return v / (1 + math.Exp(-v)) }, 1.1},
	kernels.GELU: {func(v float64) float64 { return v / (1 + math.Exp(-1.5957691216057308*(v+0.044715*v*v*v))) }, 1.13},
}

func testGELU(r *rig) {
	in := r.normalRows(3, 203, 3)
	copy(in[0], []float32{0, 100, -100, 3e4, -3e4, 1e-20})
	x := r.matrix(in)
	r.run(r.plainPlan(kernels.Prefill, 3, 8), func() { r.b.GELU(x) })
	r.near("GELU", r.read(x), func(i, j int) (float64, float64) {
		v := float64(in[i][j])
		return activations[kernels.GELU].of(v), 2e-6 * (1 + math.Abs(v))
	})
}

func testExactGELU(r *rig) {
	in := r.normalRows(3, 203, 3)
	copy(in[0], []float32{0, 100, -100, 3e30, -3e30, 1e-20})
	x := r.matrix(in)
	r.run(r.plainPlan(kernels.Prefill, 3, 8), func() { r.b.ExactGELU(x) })
	r.near("ExactGELU", r.read(x), func(i, j int) (float64, float64) {
		v := float64(in[i][j])
		want := v / 2 * (1 + math.Erf(v/math.Sqrt2))
		return want, 2e-6 * (1 + math.Abs(want))
	})
}

func testScaleAndAdd(r *rig) {
	for _, factor := range []float32{1, 0.263, -12} {
		in, before := r.normalRows(3, 203, 3), r.normalRows(3, 203, 1)
		scaled, x, sum := r.matrix(in), r.matrix(in), r.matrix(before)
		r.run(r.plainPlan(kernels.Prefill, 3, 8), func() {
			r.b.Scale(scaled, factor)
			r.b.Add(sum, x, factor)
		})
		r.near("Scale", r.read(scaled), func(i, j int) (float64, float64) { return float64(factor * in[i][j]), 0 })
		r.near("Add", r.read(sum), func(i, j int) (float64, float64) { return float64(before[i][j] + float32(factor*in[i][j])), 0 })
	}
}

func testRepack(r *rig) {
	const rows, cols = 37, 256
	backwards := func(i int) int { return rows - 1 - i }
	floats := kernels.Tensor{Type: kernels.F32, Rows: rows, Cols: cols, Data: kernels.Bytes(r.normal(rows*cols, 1))}
	for _, c := range []struct{ stored, as kernels.DType }{{kernels.BF16, kernels.Q8_0}, {kernels.Q3_K, kernels.Q3_K}} {
		stored, want := floats.Convert(c.stored), make([]float32, cols)
		w, err := r.b.Repack(stored, c.as, backwards, nil)
		require.NoError(r, err)
		plan, dst := r.plainPlan(kernels.Prefill, 20, rows), r.matrix(r.normalRows(20, cols, 1))
		r.run(plan, func() { r.b.Embed(dst, w, nil) })
		for i, got := range r.read(dst) {
			c.as.Decode(want, stored.Convert(c.as).Row(backwards(int(plan.Tokens[i]))))
			require.Equal(r, want, got, "%+v", c)
		}
	}
}

func testMatMul(r *rig) {
	all := kernels.DTypes()
	for i, dtype := range all {
		for _, c := range []struct {
			phase             kernels.Phase
			rows, outs, width int
		}{
			{kernels.Decode, 1, 70, 600}, {kernels.Decode, 3, 17, 24}, {kernels.Decode, maxDecodeRows, 33, 90},
			{kernels.Prefill, 1, 5, 24}, {kernels.Prefill, 37, 67, 280},
		} {
			other := all[(i+3)%len(all)]
			cols := width(dtype, c.width)
			if cols%other.BlockValues() != 0 {
				other = kernels.F16
			}
			what := fmt.Sprintf("%s beside %s, %+v", dtype, other, c)
			w, v, u := r.weight(dtype, c.outs, cols, true), r.weight(other, c.outs, cols, false), r.weight(dtype, 8, cols, false)
			in, before := r.normalRows(c.rows, cols, 1), r.normalRows(c.rows, c.outs, 1)
			x, sum := r.matrix(in), r.matrix(before)
			gated := [...]kernels.Matrix{kernels.SiLU: r.matrix(before), kernels.GELU: r.matrix(before)}
			side, list := r.matrix(r.normalRows(c.rows, 2*c.outs+8, 1)), []kernels.Weight{w.Weight, v.Weight, u.Weight}
			r.run(r.plainPlan(c.phase, c.rows, 8), func() {
				r.b.MatMul(side, x, list)
				r.b.MatMulAdd(sum, x, w.Weight)
				for f, dst := range gated {
					r.b.GatedMatMul(dst, x, w.Weight, v.Weight, kernels.Activation(f))
				}
			})
			r.near("MatMul "+what, r.read(side), func(i, j int) (float64, float64) {
				if j >= 2*c.outs {
					return u.times(in[i], j-2*c.outs)
				}
				return []weight{w, v}[j/c.outs].times(in[i], j%c.outs)
			})
			r.near("MatMulAdd "+what, r.read(sum), func(i, j int) (float64, float64) {
				value, tolerance := w.times(in[i], j)
				return value + float64(before[i][j]), tolerance
			})
			for f, dst := range gated {
				r.near(fmt.Sprintf("GatedMatMul with activation %d, %s", f, what), r.read(dst), func(i, j int) (float64, float64) {
					gate, dGate := w.times(in[i], j)
					up, dUp := v.times(in[i], j)
					opened := activations[f].of(gate)
					return opened * up, activations[f].steepest*dGate*(math.Abs(up)+dUp) + math.Abs(opened)*dUp + 2e-6
				})
			}
		}
	}
}

func testMatMulInvariance(r *rig) {
	for _, dtype := range kernels.DTypes() {
		cols := width(dtype, 150)
		w, up := r.weight(dtype, 41, cols, true).Weight, r.weight(dtype, 41, cols, false).Weight
		list, norm := []kernels.Weight{w}, kernels.Norm{Width: cols, Gain: r.upload(r.normal(cols, 1)), Epsilon: 1e-5}
		for phase, sizes := range [][]int{kernels.Prefill: {1, 2, 13, 35}, kernels.Decode: {1, 2, 4, maxDecodeRows}} {
			in := r.normalRows(sizes[3], cols, 1)
			// The last row of the largest batch stands in another place in each smaller one.
			var want []float32
			for _, rows := range sizes {
				x, dst := r.matrix(in[len(in)-rows:]), r.matrix(r.normalRows(rows, 82, 0))
				r.run(r.plainPlan(kernels.Phase(phase), rows, 8), func() {
					r.b.Norm(x, x, norm)
					r.b.MatMul(dst.Columns(0, 41), x, list)
					r.b.GELU(dst.Columns(0, 41))
					r.b.GatedMatMul(dst.Columns(41, 41), x, w, up, kernels.SiLU)
					r.b.MatMulAdd(dst.Columns(41, 41), x, up)
				})
				got := r.read(dst)[rows-1]
				if want == nil {
					want = got
				}
				require.Equal(r, want, got, "%s, phase %d, %d rows", dtype, phase, rows)
			}
		}
	}
}
