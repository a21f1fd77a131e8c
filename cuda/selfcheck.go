package cuda

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/divkv/divkv/cuda/internal/driver"
	"github.com/divkv/divkv/cuda/internal/gpu"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/ref"
)

// passed holds the GPUs that this process has checked, by driver and bus.
var passed sync.Map

// selfCheck compares one small layer on a GPU with the reference.
func selfCheck(library *driver.Library, index int) error {
	key := [2]string{library.Path, library.Devices[index].BusID}
	if _, ok := passed.Load(key); ok {
		return nil
	}
	b, err := gpu.New(library, index)
	if err != nil {
		return err
	}
	got, err := probe(b)
	if err != nil {
		return err
	}
	want, err := probe(ref.New())
	if err != nil {
		return err
	}
	for i := range want {
		// The margin is for a key that rounds the other way; wrong kernels are off by about 1.
		if !(math.Abs(float64(got[i]-want[i])) <= 0.02) {
			return fmt.Errorf("result %d is %g where the reference has %g; use the CPU, and report this with the output of nvidia-smi", i, got[i], want[i])
		}
	}
	passed.Store(key, true)
	return nil
}

// The size of the layer. Its rows fill more than a page.
const rows, heads, dim, width, vocabulary = 70, 2, 32, 64, 48

// prober makes the seeded parts of a layer, and keeps the first failure.
type prober struct {
	kernels.Backend
	random *rand.Rand
	err    error
}

func (p *prober) normal(n int, deviation float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(p.random.NormFloat64() * deviation)
	}
	return values
}

func (p *prober) buffer(n int, deviation float64) kernels.Buffer {
	b, err := kernels.Upload(p, p.normal(n, deviation))
	p.err = cmp.Or(p.err, err)
	return b
}

func (p *prober) matrix(cols int) kernels.Matrix {
	return kernels.Matrix{Buffer: p.buffer(rows*cols, 0), Rows: rows, Cols: cols, Stride: cols}
}

func (p *prober) weight(outputs int) kernels.Weight {
	t := kernels.Tensor{Type: kernels.F32, Rows: outputs, Cols: width, Data: kernels.Bytes(p.normal(outputs*width, 1/math.Sqrt(width)))}
	w, err := p.Load(t.Convert(kernels.BF16), p.normal(outputs, 0.1))
	p.err = cmp.Or(p.err, err)
	return w
}

// probe runs a prefill step, copies its pages, and decodes twice against the copy. It returns the
// logits and tokens, and closes the back end.
func probe(b kernels.Backend) (results []float32, err error) {
	defer func() { err = cmp.Or(err, b.Close()) }()
	p := &prober{Backend: b, random: rand.New(rand.NewPCG(1, 1))}
	layout := kernels.Layout{Layers: 1, KVHeads: 1, HeadDim: dim, Type: kernels.F16}
	pool := kernels.Pool{Buffer: p.buffer(layout.PageBytes(), 0), Layout: layout} // 4 pages, at 4 bytes a number
	table, project, gate, up := p.weight(vocabulary), p.weight(4*dim), p.weight(width), p.weight(width)
	x, h, qkv, logits := p.matrix(width), p.matrix(width), p.matrix(4*dim), p.matrix(vocabulary)
	norm, chosen := kernels.Norm{Width: width, Gain: p.buffer(width, 1), Epsilon: 1e-5}, p.buffer(1, 0)
	attention := kernels.Attention{Scale: 0.2, Rotary: dim, Rope: p.buffer(2*rows*dim, 0.7), Bias: p.buffer(heads, 1)}
	if p.err != nil {
		return nil, p.err
	}
	err = b.Prepare(kernels.Limits{
		Rows: rows, Sequences: 1, DecodeRows: 1, Runs: 2, Pages: 4, Positions: 2 * rows, Heads: heads, Vocabulary: vocabulary, Pools: []kernels.Pool{pool},
	})

	step := func(plan *kernels.Plan) error {
		n := len(plan.Tokens)
		x, h, qkv, logits := x.Slice(0, n), h.Slice(0, n), qkv.Slice(0, n), logits.Slice(0, n)
		values, token := make([]float32, n*vocabulary), make([]int32, 1)
		err := cmp.Or(b.Run(plan, func() {
			b.Embed(x, table, nil)
			b.Norm(h, x, norm)
			b.MatMul(qkv, h, []kernels.Weight{project})
			b.Attend(h, qkv, attention)
			b.MatMulAdd(x, h, up)
			b.GatedMatMul(h, x, gate, up, kernels.SiLU)
			b.GELU(x)
			b.ExactGELU(x)
			b.MatMulAdd(x, h, gate)
			b.MatMul(logits, x, []kernels.Weight{table})
			if plan.Phase == kernels.Decode {
				b.Sample(chosen, logits)
			}
		}), b.Read(kernels.Bytes(values), logits.Buffer), b.Read(kernels.Bytes(token), chosen))
		results = append(append(results, values...), float32(token[0]))
		return err
	}
	plan, tokens := new(kernels.Plan), make([]int32, rows)
	for i := range tokens {
		tokens[i] = p.random.Int32N(vocabulary)
	}
	plan.AddRun(kernels.Run{Len: rows}, []int32{1, 0})
	plan.AddSequence(tokens, kernels.NeutralGate)
	err = cmp.Or(err, step(plan))
	b.CopyPages(pool, pool, []kernels.Move{{From: 1, To: 2}, {From: 0, To: 3}})
	b.AwaitCopies()
	for i := range 2 {
		plan.Reset(kernels.Decode)
		plan.AddRun(kernels.Run{Len: rows, Gated: true}, []int32{2, 3})
		plan.AddRun(kernels.Run{Len: i + 1, Offset: rows}, []int32{0})
		plan.AddSequence(tokens[i:i+1], kernels.Gate{Temperature: 0.9, Scale: 0.8})
		plan.Sampling = append(plan.Sampling, kernels.Sampling{Temperature: float32(i), TopK: 3, TopP: 0.95, Penalty: 1, Uniform: 0.7})
		err = cmp.Or(err, step(plan))
	}
	return results, err
}
