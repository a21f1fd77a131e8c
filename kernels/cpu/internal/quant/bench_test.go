package quant

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
)

// layerTensors returns the products of a layer of SmolLM2-135M. The K types need a wider model.
func layerTensors(dtype kernels.DType) (products [][]kernels.Tensor) {
	rng, dim := rand.New(rand.NewPCG(1, 2)), 576
	if dim%dtype.BlockValues() != 0 {
		dim = 768
	}
	tensor := func(rows, cols int) kernels.Tensor { return randomTensor(rng, dtype, rows, cols) }
	return [][]kernels.Tensor{
		{tensor(dim, dim), tensor(dim/3, dim), tensor(dim/3, dim)},
		{tensor(dim, dim)},
		{tensor(1536, dim), tensor(1536, dim)},
		{tensor(dim, 1536)},
	}
}

func benchmarkKernels(b *testing.B, run func(*testing.B, isa.Level, kernels.DType)) {
	for _, level := range levels {
		for _, dtype := range types {
			b.Run(fmt.Sprintf("%s/%s", level, dtype), func(b *testing.B) {
				if level > isa.Best() {
					b.Skipf("this processor lacks %s", level)
				}
				run(b, level, dtype)
			})
		}
	}
}

// BenchmarkLayer times a layer's products on two threads. It cycles through 160 MB of weights, so
// that they come from memory.
func BenchmarkLayer(b *testing.B) {
	benchmarkKernels(b, func(b *testing.B, level isa.Level, dtype kernels.DType) {
		m, tensors := newMultiplier(b, level, 2), layerTensors(dtype)
		var layers [][][]*Weight
		var size, count int
		for len(layers)*size < 160e6 {
			layer := make([][]*Weight, len(tensors))
			size, count = 0, 0
			for i, product := range tensors {
				for _, t := range product {
					layer[i] = append(layer[i], load(b, m, t, nil))
					size, count = size+len(t.Data), count+t.Rows*t.Cols
				}
			}
			layers = append(layers, layer)
		}
		rng := rand.New(rand.NewPCG(3, 4))
		in, out := normals(rng, 512*1536), make([]float32, 512*3072)
		for _, rows := range []int{1, 4, 8, 16, 64, 512} {
			phase := kernels.Decode
			if rows > 16 {
				phase = kernels.Prefill
			}
			b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
				b.SetBytes(int64(size))
				for n := 0; b.Loop(); n++ {
					for i, weights := range layers[n%len(layers)] {
						outputs, cols := 0, weights[0].cols
						for _, w := range weights {
							outputs += w.rows
						}
						m.Mul(phase, matrixOf(out, rows, outputs, outputs), matrixOf(in, rows, cols, cols), weights, i%2 == 1)
					}
				}
				b.ReportMetric(2*float64(rows*count)*float64(b.N)/float64(b.Elapsed()), "GOP/s")
			})
		}
	})
}

// BenchmarkLoad repacks a layer's weights into fresh memory, on two threads.
func BenchmarkLoad(b *testing.B) {
	benchmarkKernels(b, func(b *testing.B, level isa.Level, dtype kernels.DType) {
		m, tensors := newMultiplier(b, level, 2), layerTensors(dtype)
		for n := 1; b.Loop(); n++ {
			size := 0
			for _, product := range tensors {
				for _, t := range product {
					load(b, m, t, nil)
					size += len(t.Data)
				}
			}
			b.SetBytes(int64(size))
			if n%30 == 0 {
				m.Close()
			}
		}
	})
}
