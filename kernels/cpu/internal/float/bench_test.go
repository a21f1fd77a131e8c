package float

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// layers are the products of one layer: the input's width, then the rows of each weight.
var layers = []struct {
	name     string
	products [][]int
}{
	{"135M", [][]int{{576, 576, 192, 192}, {576, 576}, {576, 1536, 1536}, {1536, 576}}},
	{"360M", [][]int{{960, 960, 320, 320}, {960, 960}, {960, 2560, 2560}, {2560, 960}}},
	{"1.7B", [][]int{{2048, 2048, 2048, 2048}, {2048, 2048}, {2048, 8192, 8192}, {8192, 2048}}},
}

// benchBytes of random weights are cycled through, far more than the caches hold.
const benchBytes = 288 << 20

func benchMatrix(r *rand.Rand, rows, cols int) kernels.Matrix {
	host := kernels.Bytes(random(r, grow(nil, rows*cols)))
	return kernels.Matrix{Buffer: kernels.Buffer{Host: host, Size: len(host)}, Rows: rows, Cols: cols, Stride: cols}
}

// benchLayer times the products of one layer, with new weights each time.
func benchLayer(b *testing.B, m *Multiplier, phase kernels.Phase, tokens int, products [][]int, dtype kernels.DType, data []byte) {
	r := rand.New(rand.NewPCG(1, 2))
	var dst, x []kernels.Matrix
	values := 0
	for _, p := range products {
		columns := 0
		for _, rows := range p[1:] {
			columns += rows
		}
		dst, x = append(dst, benchMatrix(r, tokens, columns)), append(x, benchMatrix(r, tokens, p[0]))
		values += columns * p[0]
	}
	var weights [][]*Weight
	for range len(data) / dtype.Size(values) {
		for _, p := range products {
			var side []*Weight
			for _, rows := range p[1:] {
				size := rows * dtype.Size(p[0])
				w, err := m.Load(kernels.Tensor{Type: dtype, Rows: rows, Cols: p[0], Data: data[:size]}, nil)
				require.NoError(b, err)
				side, data = append(side, w), data[size:]
			}
			weights = append(weights, side)
		}
	}
	for next := 0; b.Loop(); {
		for i := range products {
			m.Mul(phase, dst[i], x[i], weights[next], false)
			next = (next + 1) % len(weights)
		}
	}
	rate := float64(b.N) / float64(b.Elapsed().Nanoseconds())
	b.ReportMetric(rate*float64(dtype.Size(values)), "GB/s")
	b.ReportMetric(rate*float64(2*values*tokens), "GFLOP/s")
}

func benchPhase(b *testing.B, phase kernels.Phase, batches ...int) {
	data := make([]byte, benchBytes)
	for _, dtype := range types {
		b.Run(dtype.String(), func(b *testing.B) {
			dtype.Encode(data, random(rand.New(rand.NewPCG(3, 4)), make([]float32, 1<<18)))
			for n := dtype.Size(1 << 18); n < len(data); n *= 2 {
				copy(data[n:], data[:n])
			}
			for _, level := range isa.All() {
				for _, l := range layers {
					for _, tokens := range batches {
						b.Run(fmt.Sprintf("%s/%s/%d", level, l.name, tokens), func(b *testing.B) {
							benchLayer(b, multiplier(b, level, runtime.GOMAXPROCS(0)), phase, tokens, l.products, dtype, data)
						})
					}
				}
			}
		})
	}
}

func BenchmarkDecode(b *testing.B)  { benchPhase(b, kernels.Decode, 1, 4, 16) }
func BenchmarkPrefill(b *testing.B) { benchPhase(b, kernels.Prefill, 32, 512) }

func BenchmarkLimits(b *testing.B) {
	for _, level := range isa.All() {
		b.Run(level.String(), func(b *testing.B) {
			m := multiplier(b, level, runtime.GOMAXPROCS(0))
			for b.Loop() {
				read, flops := m.Limits()
				b.ReportMetric(read/1e9, "GB/s")
				b.ReportMetric(flops/1e9, "GFLOP/s")
			}
		})
	}
}
