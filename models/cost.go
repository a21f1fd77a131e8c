package models

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/divkv/divkv/kernels"
)

// Cost is what one token asks of the weights. Attention is not in it: that depends on the view.
type Cost struct {
	// WeightBytes is what decoding a token reads: every layer and the head, in the types that they
	// were loaded as. A back end's own layout may differ a little, and Screen reads less of the head.
	WeightBytes int64
	// LayerFLOPs and HeadFLOPs count a multiplication and an addition for each weight of a matrix.
	LayerFLOPs, HeadFLOPs int64
	// Types names the matrices' types, most bytes first: "q8_0", or "q4_k+q6_k".
	Types string
}

// tally adds up a Cost as the weights are loaded.
type tally struct {
	matrixBytes map[kernels.DType]int64
	vectorBytes int
	layerValues int64
}

func (t *tally) count(dtype kernels.DType, rows, cols int) {
	if dtype == 0 {
		return
	}
	if t.matrixBytes == nil {
		t.matrixBytes = map[kernels.DType]int64{}
	}
	t.matrixBytes[dtype] += int64(rows) * int64(dtype.Size(cols))
}

func (t *tally) cost(c *Config) Cost {
	cost := Cost{WeightBytes: int64(t.vectorBytes), LayerFLOPs: 2 * t.layerValues, HeadFLOPs: 2 * int64(c.Vocabulary) * int64(c.Dim)}
	var names []string
	for _, dtype := range slices.SortedFunc(maps.Keys(t.matrixBytes), func(a, b kernels.DType) int {
		return cmp.Or(cmp.Compare(t.matrixBytes[b], t.matrixBytes[a]), cmp.Compare(a, b))
	}) {
		cost.WeightBytes += t.matrixBytes[dtype]
		names = append(names, dtype.String())
	}
	cost.Types = strings.Join(names, "+")
	return cost
}
