package quant

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// The shape of an output matrix: several chunks of a screen, and a ragged last panel.
const headRows, headCols = 2*screenPanels*maxWidth + 37, 3 * blockCols

// headOf is tensorOf, with no negative scale.
func headOf(rng *rand.Rand, next func() byte) kernels.Tensor {
	head := tensorOf(rng, kernels.Q8_0, headRows, headCols, next)
	for b := range slices.Chunk(head.Data, kernels.Q8_0.Size(blockCols)) {
		b[1] &^= 0x80
	}
	return head
}

func randomHead(rng *rand.Rand) kernels.Tensor {
	return headOf(rng, func() byte { return byte(rng.Uint32()) })
}

func splitting(t testing.TB, threads int) *Multiplier {
	if setFor(isa.Best()).splits == nil {
		t.Skipf("%s splits no weight", isa.Best())
	}
	return newMultiplier(t, isa.Best(), threads)
}

func unsplitting(t testing.TB, threads int) *Multiplier {
	m := splitting(t, threads)
	set := *m.product.set
	set.splits, m.product.set = nil, &set
	return m
}

func productOf(m *Multiplier, x kernels.Matrix, w *Weight) kernels.Matrix {
	dst := matrixOf(make([]float32, x.Rows*w.rows), x.Rows, w.rows, w.rows)
	m.Mul(kernels.Decode, dst, x, []*Weight{w}, false)
	return dst
}

func TestASplitWeightGivesTheSameBits(t *testing.T) {
	rng, m, plain := rand.New(rand.NewPCG(1, 2)), splitting(t, 2), unsplitting(t, 1)
	tensor, bias := randomTensor(rng, kernels.Q8_0, headRows, headCols), normals(rng, headRows)
	w, whole := load(t, m, tensor, bias), load(t, plain, tensor, bias)
	require.NotNil(t, w.split)
	require.Len(t, w.data, len(whole.data))
	for rows := 1; rows <= 2*tileRows+1; rows++ {
		x := randomMatrix(rng, rows, headCols, 1)
		require.Equal(t, productOf(plain, x, whole).Buffer.Host, productOf(m, x, w).Buffer.Host, "%d rows", rows)
	}
	got, want := make([]float32, headCols), make([]float32, headCols)
	for i := range headRows {
		w.Row(got, i)
		whole.Row(want, i)
		require.Equal(t, kernels.Bytes(want), kernels.Bytes(got), "row %d", i)
	}
}

func TestACeilingIsReachedWhenEveryUnreadBitFavoursIt(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 2)), splitting(t, 1)
	head, x := randomHead(rng), randomMatrix(rng, 1, headCols, 0)
	for i := range headRows {
		for c, v := range x.Row(0) {
			level := &head.Row(i)[c/blockCols*kernels.Q8_0.Size(blockCols)+2+c%blockCols]
			if *level &^= 7; v > 0 {
				*level |= 7
			}
		}
	}
	w := load(t, m, head, nil)
	require.Equal(t, productOf(m, x, w).Buffer.Host, productOf(m, x, &w.split.tops).Buffer.Host)
}

// screened checks that Screen keeps each row's highest products and puts all else below them, and
// returns how many products it changed.
func screened(t *testing.T, m *Multiplier, x kernels.Matrix, w *Weight) (changed int) {
	want, got := productOf(m, x, w), randomMatrix(rand.New(rand.NewPCG(3, 4)), x.Rows, w.rows, 3)
	m.Screen(got, x, w)
	for r := range x.Rows {
		top := m.unit.Max(want.Row(r))
		for i, v := range got.Row(r) {
			if product := want.Row(r)[i]; math.Float32bits(v) != math.Float32bits(product) {
				changed++
				if product >= top || v >= top {
					t.Fatalf("row %d has %v for %v at %d, and its highest is %v", r, v, product, i, top)
				}
			}
		}
	}
	return changed
}

func TestAScreenKeepsTheHighestProducts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	twins, negative, infinite := randomHead(rng), randomHead(rng), randomHead(rng)
	for i := headRows / 2; i < headRows; i++ {
		copy(twins.Row(i), twins.Row(headRows-1-i))
	}
	negative.Row(headRows - 1)[1] |= 0x80
	le.PutUint16(infinite.Row(5000), 0x7c00)
	le.PutUint16(infinite.Row(70), 0x7e00)
	for name, c := range map[string]struct {
		head  kernels.Tensor
		input float32 // multiplies the activations
		skips bool
	}{
		"random":                  {randomHead(rng), 1, true},
		"tied":                    {twins, 1, true},
		"only unread bits differ": {headOf(rng, func() byte { return byte(rng.Uint32() & 7) }), 1, false},
		"infinite and NaN scales": {infinite, 1, true},
		"tiny input":              {randomHead(rng), 1e-37, true},
		"overflowing input":       {randomHead(rng), 5e37, true},
		"zero input":              {randomHead(rng), 0, false},
		"NaN input":               {randomHead(rng), float32(math.NaN()), false},
		"a negative scale":        {negative, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			rng, m := rand.New(rand.NewPCG(5, 6)), splitting(t, 3)
			w, changed := load(t, m, c.head, nil), 0
			for i := range 5 * (tileRows + 1) {
				x := randomMatrix(rng, 1+i%(tileRows+1), headCols, 1)
				m.unit.Scale(values(x), values(x), c.input)
				m.screen.pause = 0
				changed += screened(t, m, x, w)
			}
			require.Equal(t, c.skips, changed > 0)
		})
	}
}

func TestScreeningPausesAfterItSavedNothing(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 2)), splitting(t, 1)
	w, x := load(t, m, randomHead(rng), nil), randomMatrix(rng, 1, headCols, 0)
	tie := func(times int) {
		for range times {
			screened(t, m, matrixOf(make([]float32, headCols), 1, headCols, headCols), w)
		}
	}
	tie(screenTries - 1)
	require.Greater(t, screened(t, m, x, w), headRows*9/10)
	tie(screenTries)
	for range screenPause {
		require.Zero(t, screened(t, m, x, w))
	}
	require.Greater(t, screened(t, m, x, w), headRows*9/10)
}

func TestAWarmScreenAllocatesNothing(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 2)), splitting(t, 2)
	w := load(t, m, randomHead(rng), nil)
	for _, rows := range []int{1, tileRows + 1} {
		x, dst := randomMatrix(rng, rows, headCols, 0), randomMatrix(rng, rows, headRows, 0)
		require.Zero(t, testing.AllocsPerRun(10, func() { m.Screen(dst, x, w) }))
	}
}

// BenchmarkHead times an output matrix of Granite 4.0 350M's shape on two threads, in turn unsplit,
// split and screened. It reports the last two as shares of the first's time.
func BenchmarkHead(b *testing.B) {
	const outputs, inputs = 100352, 1024
	rng, m, plain := rand.New(rand.NewPCG(1, 2)), splitting(b, 2), unsplitting(b, 2)
	tensor := kernels.Tensor{Type: kernels.Q8_0, Rows: outputs, Cols: inputs, Data: make([]byte, kernels.Q8_0.Size(outputs*inputs))}
	for i := range outputs {
		kernels.Q8_0.Encode(tensor.Row(i), normals(rng, inputs))
	}
	w, whole := load(b, m, tensor, nil), load(b, plain, tensor, nil)
	for _, rows := range []int{1, 2, 4, 6, 8, 16, 32} {
		x, dst := randomMatrix(rng, rows, inputs, 0), randomMatrix(rng, rows, outputs, 0)
		for r := range rows {
			w.Row(x.Row(r), r) // so that one token stands out, as in a trained model
		}
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var took [3]time.Duration
			for b.Loop() {
				for i, run := range []func(){
					func() { plain.Mul(kernels.Decode, dst, x, []*Weight{whole}, false) },
					func() { m.Mul(kernels.Decode, dst, x, []*Weight{w}, false) },
					func() { m.Screen(dst, x, w) },
				} {
					start := time.Now()
					run()
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "split")
			b.ReportMetric(float64(took[2])/float64(took[0]), "screened")
		})
	}
}
