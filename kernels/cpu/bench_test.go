package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu"
)

// SmolLM2-135M's shape.
const layers, heads, kvHeads, headDim, vocabulary = 30, 9, 3, 64, 49152

func noise(n int) []float32 {
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]float32, n)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return values
}

func noiseMatrix(t testing.TB, b kernels.Backend, rows, cols int) kernels.Matrix {
	buffer, err := kernels.Upload(b, noise(rows*cols))
	require.NoError(t, err)
	return kernels.Matrix{Buffer: buffer, Rows: rows, Cols: cols, Stride: cols}
}

func newPool(t testing.TB, b kernels.Backend, kv kernels.DType, pages int) kernels.Pool {
	layout := kernels.Layout{Layers: layers, KVHeads: kvHeads, HeadDim: headDim, Type: kv}
	buffer, err := b.Alloc(pages * layout.PageBytes())
	require.NoError(t, err)
	return kernels.Pool{Buffer: buffer, Layout: layout}
}

func prepare(t testing.TB, b kernels.Backend, rows int, pool kernels.Pool) {
	require.NoError(t, b.Prepare(kernels.Limits{
		Rows: rows, Sequences: 1, DecodeRows: 1, Runs: 1, Pages: pool.Pages(), Positions: pool.Pages() * kernels.PageTokens,
		Heads: heads, Vocabulary: vocabulary, Pools: []kernels.Pool{pool},
	}))
}

// planOf returns a step of the last rows of one run, whose pages are the first of the pool.
func planOf(phase kernels.Phase, rows, tokens int) *kernels.Plan {
	plan, pages := &kernels.Plan{Phase: phase}, make([]int32, kernels.PagesFor(tokens))
	for i := range pages {
		pages[i] = int32(i)
	}
	plan.AddRun(kernels.Run{Len: tokens}, pages)
	plan.AddSequence(make([]int32, rows), kernels.NeutralGate)
	return plan
}

// attendAll returns a step body that attends in every layer.
func attendAll(t testing.TB, b kernels.Backend, rows, tokens int) func() {
	return attendWithin(t, b, rows, tokens, 0)
}

// attendWithin is attendAll with a window.
func attendWithin(t testing.TB, b kernels.Backend, rows, tokens, window int) func() {
	dst, qkv := noiseMatrix(t, b, rows, heads*headDim), noiseMatrix(t, b, rows, (heads+2*kvHeads)*headDim)
	rope := noiseMatrix(t, b, tokens, headDim).Buffer
	return func() {
		for layer := range layers {
			b.Attend(dst, qkv, kernels.Attention{Layer: layer, Scale: 0.125, Rotary: headDim, Rope: rope, Window: window})
		}
	}
}

// syntheticPool returns a pool in which every page holds the same random keys and values.
func syntheticPool(t testing.TB, b kernels.Backend, kv kernels.DType, pages, rows int) kernels.Pool {
	pool := newPool(t, b, kv, pages)
	prepare(t, b, max(rows, kernels.PageTokens), pool)
	require.NoError(t,
		b.Run(planOf(kernels.Prefill, kernels.PageTokens, kernels.PageTokens), attendAll(t, b, kernels.PageTokens, kernels.PageTokens)))
	for page := 1; page < pages; page++ {
		b.CopyPages(pool, pool, []kernels.Move{{To: int32(page)}})
	}
	require.NoError(t, b.Sync())
	return pool
}

func benchLevels(b *testing.B, bench func(b *testing.B, level string)) {
	for _, level := range cpu.Levels() {
		if level.Available {
			b.Run(level.Name, func(b *testing.B) { bench(b, level.Name) })
		}
	}
}

// BenchmarkLimits gives the figures to hold the others against.
func BenchmarkLimits(b *testing.B) {
	benchLevels(b, func(b *testing.B, level string) {
		backend := open(b, level, 0)
		for b.Loop() {
			read, flops, _ := cpu.Limits(backend)
			b.ReportMetric(read/1e9, "GB/s")
			b.ReportMetric(flops/1e9, "GFLOP/s")
		}
	})
}

// BenchmarkAttend times all layers of a step over synthetic keys and values.
func BenchmarkAttend(b *testing.B) {
	benchLevels(b, func(b *testing.B, level string) {
		for _, kv := range kernels.KVTypes() {
			for _, c := range []struct {
				name         string
				phase        kernels.Phase
				rows, tokens int
			}{
				{"decode", kernels.Decode, 1, 40}, {"decode", kernels.Decode, 1, 500}, {"decode", kernels.Decode, 1, 8000},
				{"prefill", kernels.Prefill, 512, 512}, {"prefill", kernels.Prefill, 512, 4096}, {"prefill", kernels.Prefill, 20, 4096},
			} {
				b.Run(fmt.Sprintf("%s/%s%dof%d", kv, c.name, c.rows, c.tokens), func(b *testing.B) {
					backend := open(b, level, 0)
					pool := syntheticPool(b, backend, kv, kernels.PagesFor(c.tokens), c.rows)
					plan, body := planOf(c.phase, c.rows, c.tokens), attendAll(b, backend, c.rows, c.tokens)
					for b.Loop() {
						require.NoError(b, backend.Run(plan, body))
					}
					perNanosecond := float64(b.N) / float64(b.Elapsed())
					pairs := c.rows * (2*c.tokens - c.rows + 1) / 2
					b.ReportMetric(float64(4*layers*heads*headDim*pairs)*perNanosecond, "GFLOP/s")
					b.ReportMetric(float64(c.tokens*pool.Layout.PageBytes()/kernels.PageTokens)*perNanosecond, "GB/s")
				})
			}
		}
	})
}

// BenchmarkWindow gives the time of a step that has a window, as a share of one that sees all its tokens.
// At best that is the window's share of the tokens: a sixteenth.
func BenchmarkWindow(b *testing.B) {
	const tokens, window = 8192, 512
	for phase, rows := range []int{kernels.Prefill: 128, kernels.Decode: 1} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			backend := open(b, "", 0)
			syntheticPool(b, backend, kernels.F16, kernels.PagesFor(tokens), rows)
			plan := planOf(kernels.Phase(phase), rows, tokens)
			bodies := []func(){attendWithin(b, backend, rows, tokens, window), attendAll(b, backend, rows, tokens)}
			var spent [2]time.Duration
			for b.Loop() {
				for i, body := range bodies {
					start := time.Now()
					require.NoError(b, backend.Run(plan, body))
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(spent[0])/float64(spent[1]), "windowed/whole")
		})
	}
}

// BenchmarkCopyPages counts the bytes of the F16 side.
func BenchmarkCopyPages(b *testing.B) {
	const pages = 64
	for _, c := range [][2]kernels.DType{{kernels.F16, kernels.F16}, {kernels.Q8_0, kernels.F16}, {kernels.F16, kernels.Q8_0}} {
		b.Run(fmt.Sprint(c[0], "to", c[1]), func(b *testing.B) {
			backend := open(b, "", 0)
			src, dst := syntheticPool(b, backend, c[0], pages, 1), syntheticPool(b, backend, c[1], pages, 1)
			var moves []kernels.Move
			for page := range int32(pages) {
				moves = append(moves, kernels.Move{From: page, To: pages - 1 - page})
			}
			b.SetBytes(int64(max(src.Buffer.Size, dst.Buffer.Size)))
			for b.Loop() {
				backend.CopyPages(dst, src, moves)
			}
		})
	}
	b.Run("plainCopy", func(b *testing.B) {
		backend := open(b, "", 0)
		src, dst := syntheticPool(b, backend, kernels.F16, pages, 1), syntheticPool(b, backend, kernels.F16, pages, 1)
		b.SetBytes(int64(src.Buffer.Size))
		for b.Loop() {
			copy(dst.Buffer.Host, src.Buffer.Host)
		}
	})
}

func BenchmarkSample(b *testing.B) {
	for name, how := range map[string]kernels.Sampling{
		"greedy":      {TopP: 1},
		"temperature": {Temperature: 0.7, TopP: 1, Uniform: 0.5},
		"topK":        {Temperature: 0.7, TopK: 40, TopP: 0.9, Uniform: 0.5},
		"topP":        {Temperature: 0.3, TopP: 0.9, Uniform: 0.5},
	} {
		b.Run(name, func(b *testing.B) {
			backend := open(b, "", 0)
			prepare(b, backend, 1, newPool(b, backend, kernels.F16, 1))
			logits, token, plan := noiseMatrix(b, backend, 1, vocabulary), noiseMatrix(b, backend, 1, 1), planOf(kernels.Decode, 1, 1)
			plan.Sampling = []kernels.Sampling{how}
			for b.Loop() {
				require.NoError(b, backend.Run(plan, func() { backend.Sample(token.Buffer, logits) }))
			}
		})
	}
}
