package graph

import (
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/datapath"
	"github.com/divkv/divkv/kernels"
)

// edit is datapath.Layer's edit of the data rows. It takes the residual stream and the layer's Down,
// Up and Shift.
func (m *Model) edit(layer int) forward {
	dim, size := m.config.Dim, m.rank*m.config.Dim
	norm := kernels.Norm{Width: dim, Gain: hostBuffer(slices.Repeat([]float32{1}, dim)), Epsilon: datapath.Epsilon}
	return func(in []matrix) (matrix, backward) {
		x, values, w := in[0].slice(0, m.pass.dataRows), in[1].data, m.workers[0]
		down, up, shift := matrix{values[:size], m.rank, dim}, matrix{values[size : 2*size], dim, m.rank}, values[2*size:]
		m.Sizes[layer] = medianRMS(x)

		w.scratch.reset()
		y, normed := m.kept.clone(in[0]), m.kept.matrix(x.rows, dim)
		m.compute(func(b kernels.Operations) { b.Norm(normed.view(), x.view(), norm) })
		low := w.product(&m.kept, normed, down)
		addTo(y.slice(0, x.rows).data, w.product(&w.scratch, low, up).data)
		for i := range x.rows {
			addTo(y.row(i), shift)
		}

		return y, func(dy matrix) []matrix {
			// All else in this layer has led to dy, and the layer above is done with.
			m.passing[0], m.passing[1] = m.passing[1], m.passing[0]
			m.slopeArena().reset()
			s, edited := &w.scratch, dy.slice(0, x.rows)
			s.reset()
			dx, dValues := m.slopeArena().clone(dy), m.kept.zeros(1, len(values))
			dLow := w.product(s, edited, s.transpose(up))
			copy(dValues.data, w.product(s, s.transpose(dLow), s.transpose(normed)).data)
			copy(dValues.data[size:], w.product(s, s.transpose(edited), s.transpose(low)).data)
			dNormed := w.product(s, dLow, s.transpose(down))
			for i := range x.rows {
				addTo(dValues.data[2*size:], edited.row(i))
				normBackward(dNormed.row(i), x.row(i), norm)
				addTo(dx.row(i), dNormed.row(i))
			}
			return []matrix{dx, dValues}
		}
	}
}

// medianRMS looks at some 32 rows. A mean would follow the few tokens that are attention sinks.
func medianRMS(x matrix) float32 {
	var sums []float64
	for i := 0; i < x.rows; i += x.rows/32 + 1 {
		var sum float64
		for _, v := range x.row(i) {
			sum += float64(v * v)
		}
		sums = append(sums, sum)
	}
	slices.Sort(sums)
	return float32(math.Sqrt(sums[len(sums)/2] / float64(x.cols)))
}
