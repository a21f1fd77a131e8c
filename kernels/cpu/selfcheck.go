package cpu

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/ref"
)

// checked holds the verdict on each level that has been chosen: an error, or nil.
var checked sync.Map

// checkOnce compares a level with the reference on a small step. No one machine runs every level,
// so this is what finds a processor or an emulator on which one is wrong.
func checkOnce(level isa.Level) error {
	verdict, ok := checked.Load(level)
	if !ok {
		verdict = selfCheck(newBackend(level, 1))
		checked.Store(level, verdict)
	}
	if err, failed := verdict.(error); failed {
		return fmt.Errorf("CPU level %q failed its self-check: %w; choose a lower level, and report this processor (%s)",
			level, err, processorName())
	}
	return nil
}

// selfCheck closes b.
func selfCheck(b kernels.Backend) error {
	p := newProbe()
	want, errRef := p.run(ref.New())
	got, err := p.run(b)
	if err := errors.Join(err, errRef); err != nil {
		return err
	}
	for i, w := range want {
		var difference, size float64
		for j, v := range w.values {
			d := float64(got[i].values[j] - v)
			difference, size = difference+d*d, size+float64(v*v)
		}
		if relative := math.Sqrt(difference / size); !(relative <= w.tolerance) {
			return fmt.Errorf("%s differs from the reference by %.2g of its size", w.name, relative)
		}
	}
	return nil
}

// The probe's shape: small, but large enough for whole vectors and a block of every type.
const (
	probeRows, probeCols, probeOutputs = 2, 256, 16
	probeTallRows, probeTallCols       = 512, 32 // as an output matrix is, which may have kernels of its own
	probeHeads, probeDim               = 2, 64
)

// probe is the input of the self-check.
type probe struct {
	noise   []float32
	tensors []kernels.Tensor
}

// outcome is what one operation of a probe wrote.
type outcome struct {
	name      string
	values    []float32
	tolerance float64
}

func newProbe() *probe {
	p, rng := &probe{noise: make([]float32, probeOutputs*probeCols)}, rand.NewPCG(1, 2)
	for i := range p.noise {
		p.noise[i] = float32(int16(rng.Uint64())) / (1 << 15)
	}
	for _, t := range kernels.DTypes() {
		data := make([]byte, t.Size(len(p.noise)))
		t.Encode(data, p.noise)
		p.tensors = append(p.tensors, kernels.Tensor{Type: t, Rows: probeOutputs, Cols: probeCols, Data: data})
	}
	quarter := make([]byte, kernels.Q8_0.Size(probeTallRows*probeTallCols/4))
	kernels.Q8_0.Encode(quarter, p.noise)
	tall := kernels.Tensor{Type: kernels.Q8_0, Rows: probeTallRows, Cols: probeTallCols, Data: bytes.Repeat(quarter, 4)}
	p.tensors = append(p.tensors, tall)
	return p
}

// run does a Prefill step and a Decode step on b, which computes in host memory, and closes it.
func (p *probe) run(b kernels.Backend) (outcomes []outcome, err error) {
	defer func() { err = errors.Join(err, b.Close()) }()
	host := func(values []float32) kernels.Buffer {
		return kernels.Buffer{Host: kernels.Bytes(values), Size: 4 * len(values)}
	}
	layout := kernels.Layout{Layers: 1, KVHeads: 1, HeadDim: probeDim, Type: kernels.F16}
	if err := b.Prepare(kernels.Limits{
		Rows: probeRows, Sequences: 1, DecodeRows: 1, Runs: 1, Pages: 1, Positions: probeRows + 1, Heads: probeHeads,
		Vocabulary: 1, Pools: []kernels.Pool{{Buffer: host(make([]float32, layout.PageBytes()/4)), Layout: layout}},
	}); err != nil {
		return nil, err
	}
	weights := make([]kernels.Weight, len(p.tensors))
	for i, t := range p.tensors {
		if weights[i], err = b.Load(t, nil); err != nil {
			return nil, err
		}
	}

	tokens := 0
	for phase, rows := range []int{kernels.Prefill: probeRows, kernels.Decode: 1} {
		// result returns a matrix of noise, and records what becomes of it.
		result := func(name string, cols int, tolerance float64) kernels.Matrix {
			values := append([]float32(nil), p.noise[tokens*probeCols+1:][:rows*cols]...)
			outcomes = append(outcomes, outcome{name, values, tolerance})
			return kernels.Matrix{Buffer: host(values), Rows: rows, Cols: cols, Stride: cols}
		}
		tokens += rows
		plan := kernels.Plan{Phase: kernels.Phase(phase)}
		plan.AddRun(kernels.Run{Len: tokens}, []int32{0})
		plan.AddSequence(make([]int32, rows), kernels.NeutralGate)
		if err := b.Run(&plan, func() {
			const exact, rounded = 1e-3, 5e-2 // a product may round its input to 8 bits
			x := result("GELU", probeCols, exact)
			b.GELU(x)
			b.ExactGELU(result("ExactGELU", probeCols, exact))
			b.Norm(result("Norm", probeCols, exact), x, kernels.Norm{Width: probeCols, Gain: host(p.noise[:probeCols]), Center: true})
			for i, t := range p.tensors {
				b.MatMul(result("MatMul of "+t.Type.String(), t.Rows, rounded), x.Columns(0, t.Cols), weights[i:i+1])
			}
			b.GatedMatMul(result("GatedMatMul", probeOutputs, rounded), x, weights[0], weights[0], kernels.SiLU)
			qkv := result("Attend's input", (probeHeads+2)*probeDim, math.Inf(1))
			b.Attend(result("Attend", probeHeads*probeDim, exact), qkv, kernels.Attention{Scale: 1, Rotary: probeDim, Rope: host(p.noise)})
		}); err != nil {
			return nil, err
		}
	}
	return outcomes, b.Sync()
}
