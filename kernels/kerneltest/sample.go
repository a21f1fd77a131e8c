package kerneltest

import (
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

func testSample(r *rig) {
	// At temperature 1, tokens 3, 500, 777, 900 and 1002 have shares of 0.1, 0.2, 0.4, 0.2 and 0.1.
	const vocabulary = 1003
	logits := slices.Repeat([]float32{-60}, vocabulary)
	for token, weight := range map[int]float64{3: 2, 500: 4, 777: 8, 900: 4, 1002: 2} {
		logits[token] = float32(math.Log(weight))
	}
	negative := slices.Repeat([]float32{-9}, vocabulary)
	negative[8], negative[1001] = -1, -1.5

	type row struct {
		name   string
		logits []float32
		kernels.Sampling
		want int32
	}
	draw := func(name string, temperature float32, k int, p, uniform float32, want int32) row {
		return row{name, logits, kernels.Sampling{Temperature: temperature, TopK: k, TopP: p, Penalty: 1, Uniform: uniform}, want}
	}
	rows := []row{
		draw("greedy", 0, 0, 1, 0.99, 777),
		{"a penalty divides, and the lower of equals wins", logits, kernels.Sampling{TopP: 1, Penalty: 2, Seen: []int32{777}}, 500},
		{"a penalty multiplies", negative, kernels.Sampling{TopP: 1, Penalty: 2, Seen: []int32{5, 8}}, 1001},
		draw("first share", 1, 0, 1, 0.05, 3),
		draw("second share", 1, 0, 1, 0.11, 500),
		draw("third share", 1, 0, 1, 0.69, 777),
		draw("last share", 1, 0, 1, 0.9999, 1002),
		draw("cold", 0.5, 0, 1, 0.05, 500),
		draw("nearly frozen", 1e-6, 0, 1, 0.01, 777),
		draw("top 1", 1, 1, 1, 0.99, 777),
		draw("top 2 keeps a tie", 1, 2, 1, 0.99, 900),
		draw("top 3 drops the rest", 1, 3, 1, 0, 500),
		draw("top k beyond the vocabulary", 1, 5000, 1, 0.95, 1002),
		draw("top p keeps the heaviest", 1, 0, 0.01, 0.99, 777),
		draw("top p keeps a tie", 1, 0, 0.5, 0.99, 900),
		draw("top p keeps the token that passes it", 1, 0, 0.85, 0.95, 1002),
		draw("top p follows top k", 1, 3, 0.45, 0.99, 777),
		draw("greedy again", 0, 3, 0.5, 0, 777),
	}
	const batch = 3
	plan, chosen := r.plainPlan(kernels.Decode, batch, vocabulary), r.alloc(4*batch)
	m := r.matrix(r.normalRows(batch, vocabulary, 0))
	for rows := range slices.Chunk(rows, batch) {
		plan.Sampling = plan.Sampling[:0]
		for i, row := range rows {
			plan.Sampling = append(plan.Sampling, row.Sampling)
			r.b.Write(m.Slice(i, 1).Buffer, kernels.Bytes(row.logits))
		}
		r.run(plan, func() { r.b.Sample(chosen, m) })
		got, after := kernels.As[int32](kernels.Bytes(r.download(chosen))), r.read(m)
		for i, row := range rows {
			require.Equal(r, row.want, got[i], row.name)
			if len(row.Seen) == 0 {
				require.Equal(r, row.logits, after[i], "%s: the logits were changed", row.name)
			}
		}
	}
}
