package graph

import "github.com/divkv/divkv/kernels"

// block is rows that attend together, as a span or a reader does, and all that they see.
type block struct {
	prefix *Prefix // seen first, from position 0
	// rows are seen next, at positions that count from origin. The first gated of them are data that
	// a reader sees. The rest are the queries, each of which sees as far as itself.
	rows          []int
	origin, gated int
}

func (b *block) queries() []int { return b.rows[b.gated:] }

// hidden returns how many of the keys, the prefix's and then the rows', lie before the window of a row.
func (b *block) hidden(row, window int) int {
	prefix, rows := kernels.Run{Len: len(b.prefix.tokens)}, kernels.Run{Len: len(b.rows), Offset: b.origin}
	return prefix.Hidden(b.origin+row, window) + rows.Hidden(b.origin+row, window)
}

// heads is what one block keeps of one KV head and its query heads, for the backward pass. A row
// of q and of shares is one query head of one query.
type heads struct{ q, k, v, shares matrix }

// attend is the kernels' attention under a neutral gate with a bias. It takes the queries, keys and
// values, and then the bias. Prefixes are constants, so no gradient goes to them.
func (m *Model) attend(a *kernels.Attention) forward {
	c := &m.config
	return func(in []matrix) (matrix, backward) {
		qkv, bias, blocks := in[0], in[1].data, m.pass.blocks
		out, saved := m.kept.matrix(qkv.rows, c.Heads*c.HeadDim), make([]heads, c.KVHeads*len(blocks))
		m.each(len(saved), func(w *worker, task int) {
			kvHead, b := task/len(blocks), &blocks[task%len(blocks)]
			saved[task] = m.gather(w, a, qkv, b, kvHead)
			m.attendBlock(w, a, out, &saved[task], b, kvHead, bias)
		})
		return out, func(dy matrix) []matrix {
			dqkv, dBias := m.slopeArena().zeros(qkv.rows, qkv.cols), m.kept.zeros(1, c.Heads)
			// Blocks add to the same keys, so a task is a whole head.
			m.each(c.KVHeads, func(w *worker, kvHead int) {
				for i := range blocks {
					w.scratch.reset()
					m.attendBackward(w, a, dqkv, dy, dBias.data, &saved[kvHead*len(blocks)+i], &blocks[i], kvHead)
				}
			})
			return []matrix{dqkv, dBias}
		}
	}
}

// head returns one head of a row.
func (m *Model) head(x matrix, row, head int) []float32 {
	return x.row(row)[head*m.config.HeadDim:][:m.config.HeadDim]
}

// rotate sets dst to x times scale, turned to a position, or with turn -1 by that turn's transpose.
func rotate(attention *kernels.Attention, dst, x []float32, position int, turn, scale float32) {
	for i := attention.Rotary; i < len(x); i++ {
		dst[i] = scale * x[i]
	}
	half := attention.Rotary / 2
	table := kernels.As[float32](attention.Rope.Host)[position*attention.Rotary:]
	sines, low, high, dstLow, dstHigh := table[half:][:half], x[:half], x[half:][:half], dst[:half], dst[half:][:half]
	for i, cos := range table[:half] {
		sin, a, b := turn*sines[i], scale*low[i], scale*high[i]
		dstLow[i], dstHigh[i] = a*cos-b*sin, b*cos+a*sin
	}
}

// gather returns a block's queries, rotated and scaled, its rotated keys, and its values.
func (m *Model) gather(w *worker, a *kernels.Attention, qkv matrix, b *block, kvHead int) heads {
	c, fixed := &m.config, b.prefix.kv[a.Layer]
	group, keys := c.Heads/c.KVHeads, fixed.rows+len(b.rows)
	h := heads{q: w.kept.matrix(group*len(b.queries()), c.HeadDim), k: w.kept.matrix(keys, c.HeadDim), v: w.kept.matrix(keys, c.HeadDim)}
	for i := range fixed.rows {
		rotate(a, h.k.row(i), m.head(fixed, i, kvHead), i, 1, 1)
		copy(h.v.row(i), m.head(fixed, i, c.KVHeads+kvHead))
	}
	for i, row := range b.rows {
		rotate(a, h.k.row(fixed.rows+i), m.head(qkv, row, c.Heads+kvHead), b.origin+i, 1, 1)
		copy(h.v.row(fixed.rows+i), m.head(qkv, row, c.Heads+c.KVHeads+kvHead))
	}
	for i := range h.q.rows {
		query := b.gated + i/group
		rotate(a, h.q.row(i), m.head(qkv, b.rows[query], kvHead*group+i%group), b.origin+query, 1, a.Scale)
	}
	return h
}

func (m *Model) attendBlock(w *worker, a *kernels.Attention, out matrix, h *heads, b *block, kvHead int, bias []float32) {
	group, fixed := m.config.Heads/m.config.KVHeads, len(b.prefix.tokens)
	h.shares = w.product(&w.kept, h.q, h.k)
	for i := range h.q.rows {
		scores, seen, gate := h.shares.row(i), fixed+b.gated+i/group+1, bias[kvHead*group+i%group]
		for j := fixed; j < fixed+b.gated; j++ {
			scores[j] += gate
		}
		hidden := b.hidden(b.gated+i/group, a.Window)
		clear(scores[:hidden])
		softmax(scores[hidden:seen])
		clear(scores[seen:])
	}
	mixed := w.product(&w.scratch, h.shares, w.scratch.transpose(h.v))
	for i := range mixed.rows {
		copy(m.head(out, b.queries()[i/group], kvHead*group+i%group), mixed.row(i))
	}
}

func (m *Model) attendBackward(w *worker, a *kernels.Attention, dqkv, dy matrix, dBias []float32, h *heads, b *block, kvHead int) {
	c, s := &m.config, &w.scratch
	group, fixed := c.Heads/c.KVHeads, len(b.prefix.tokens)
	dMixed := s.matrix(h.q.rows, c.HeadDim)
	for i := range dMixed.rows {
		copy(dMixed.row(i), m.head(dy, b.queries()[i/group], kvHead*group+i%group))
	}
	dScores := w.product(s, dMixed, h.v)
	for i := range dScores.rows {
		shares := h.shares.row(i)[:fixed+b.gated+i/group+1]
		d := dScores.row(i)[:len(shares)]
		var mean, gate float32
		for j, share := range shares {
			mean += share * d[j]
		}
		for j, share := range shares {
			d[j] = share * (d[j] - mean)
		}
		clear(dScores.row(i)[len(shares):])
		for _, v := range d[fixed:][:b.gated] {
			gate += v
		}
		dBias[kvHead*group+i%group] += gate
	}
	dq := w.product(s, dScores, s.transpose(h.k))
	for i := range dq.rows {
		query := b.gated + i/group
		rotate(a, m.head(dqkv, b.rows[query], kvHead*group+i%group), dq.row(i), b.origin+query, -1, a.Scale)
	}
	dk := w.product(s, s.transpose(dScores).slice(fixed, len(b.rows)), s.transpose(h.q))
	dv := w.product(s, s.transpose(h.shares).slice(fixed, len(b.rows)), s.transpose(dMixed))
	for i, row := range b.rows {
		rotate(a, dk.row(i), dk.row(i), b.origin+i, -1, 1)
		addTo(m.head(dqkv, row, c.Heads+kvHead), dk.row(i))
		addTo(m.head(dqkv, row, c.Heads+c.KVHeads+kvHead), dv.row(i))
	}
}
