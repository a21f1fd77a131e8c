package attention

import (
	"math"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// merge joins a sequence's parts, in order, into the output of the KV head's g-th query head.
func (t *decode) merge(sequence, kvHead, g int, shares []float32) {
	first, head, dim := t.first[sequence], kvHead*t.group+g, t.HeadDim
	parts := t.parts[first:t.first[sequence+1]]
	shares = shares[:len(parts)]
	stride := t.KVHeads * t.record
	results := t.results[first*stride+kvHead*t.record:]
	tops, totals := results[t.group*dim+g:], results[t.group*(dim+1)+g:]
	weigh := func() (top, total float32) {
		top = t.unit.Max(shares)
		t.unit.Exp2(shares, shares, top, 1)
		for i, share := range shares {
			total += share * totals[i*stride]
		}
		return top, total
	}

	var shift float32
	gated := false
	for i, p := range parts {
		shares[i] = float32(math.Inf(-1))
		if t.plan.Runs[p.run].Gated {
			shares[i], gated = tops[i*stride], true
		}
	}
	if gated {
		top, total := weigh()
		shift = t.gateShift(t.plan.Sequences[sequence].Gate, head, top, total)
	}
	for i, p := range parts {
		shares[i] = tops[i*stride]
		if t.plan.Runs[p.run].Gated {
			shares[i] += shift
		}
	}
	_, total := weigh()
	t.unit.Scale(shares, shares, 1/total)

	out := t.dst.Row(sequence)[head*dim:][:dim]
	clear(out)
	sums := vector.Rows{Data: kernels.Bytes(results[g*dim:]), Count: len(parts), Cols: dim, Stride: 4 * stride}
	t.unit.Combine(out, 0, shares, 0, 1, &sums, nil)
	if t.args.Mass.Size > 0 {
		mass := kernels.As[float32](t.args.Mass.Host)
		for i, p := range parts {
			mass[p.run*t.heads+head] += shares[i] * totals[i*stride]
		}
	}
}
