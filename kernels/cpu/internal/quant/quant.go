// Package quant multiplies by quantised weights on the CPU. It knows nothing of models or attention.
//
// Activations are rounded to 8 bits in blocks of 32, each block's products are summed as integers,
// and the blocks are added in order as float32s. Both phases use this arithmetic, so a row's result
// depends only on the row, the weight and the instruction set.
package quant

import (
	"sync/atomic"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

// Tunables.
var (
	streamBytes = 16 << 10
	reuseBytes  = 64 << 10
	bandTiles   = 22
	ownRows     = 16
)

// Multiplier loads weights and multiplies by them. It is not safe for concurrent use.
type Multiplier struct {
	set     *instructionSet
	team    *team.Team
	arena   arena
	workers []worker
	shares  []share
	shared  activations

	// The product in progress.
	dst, x kernels.Matrix
	add    bool
	spans  []span
	bands  int
}

// worker is one thread's scratch.
type worker struct {
	own  activations
	edge [tileRows * maxWidth]float32 // outputs of a panel that sticks out of dst
}

// share is a range of pieces. Each thread starts on its own, so that it reads memory in one stream,
// and then takes what is left of the others'.
type share struct {
	next atomic.Int64
	end  int64
	_    [2*cacheLine - 16]byte
}

// span is one weight's part of a product, cut into strips of panels.
type span struct {
	w      *Weight
	column int // its first in dst
	panels int // in a strip
	strips int
}

// New returns a Multiplier that runs on t. The processor must support level.
func New(level isa.Level, t *team.Team) *Multiplier {
	return &Multiplier{set: setFor(level), team: t, workers: make([]worker, t.Size()), shares: make([]share, t.Size())}
}

// Close frees every weight.
func (m *Multiplier) Close() { m.arena.close() }

// Mul sets dst to x·Wᵀ + bias for each weight, side by side, or adds that to dst. The weights come
// from m's Load.
func (m *Multiplier) Mul(_ kernels.Phase, dst, x kernels.Matrix, weights []*Weight, add bool) {
	if x.Rows == 0 {
		return
	}
	m.dst, m.x, m.add = dst, x, add
	pieces := m.cut(weights)
	if x.Rows > ownRows {
		m.shared.resize(&x)
		m.team.Run((m.shared.tiles()+3)/4, (*quantising)(m))
	} else {
		for i := range m.workers {
			m.workers[i].own.resize(&x)
		}
	}
	for i := range m.shares {
		m.shares[i].next.Store(int64(i * pieces / len(m.shares)))
		m.shares[i].end = int64((i + 1) * pieces / len(m.shares))
	}
	m.team.Run(min(len(m.shares), pieces), (*multiplying)(m))
}

// cut divides the product into pieces, each a strip of panels times a band of tiles, and counts them.
func (m *Multiplier) cut(weights []*Weight) (pieces int) {
	tiles := (m.x.Rows + tileRows - 1) / tileRows
	m.bands = (tiles + bandTiles - 1) / bandTiles
	size := streamBytes
	if m.x.Rows > ownRows {
		size = reuseBytes
	}
	m.spans = m.spans[:0]
	column := 0
	for _, w := range weights {
		if w.cols != m.x.Cols {
			panic("quant: a weight and its input differ in width")
		}
		line := max(cacheLine/4/w.width, 1) // panels whose outputs fill a cache line
		panels := max(size/w.panelSize/line, 1) * line
		s := span{w: w, column: column, panels: panels, strips: (w.panels() + panels - 1) / panels}
		m.spans = append(m.spans, s)
		column += w.rows
		pieces += s.strips * m.bands
	}
	return pieces
}

// quantising is the task of filling the shared activations.
type quantising Multiplier

func (m *quantising) Do(_, chunk int) {
	for t := 4 * chunk; t < min(4*chunk+4, m.shared.tiles()); t++ {
		m.shared.fill(m.set, &m.x, t)
	}
}

// multiplying is the task of doing every piece.
type multiplying Multiplier

func (m *multiplying) Do(worker, _ int) {
	scratch := &m.workers[worker]
	var x *activations
	for i := range m.shares {
		s := &m.shares[(worker+i)%len(m.shares)]
		for s.next.Load() < s.end {
			if x == nil {
				x = m.input(scratch)
			}
			if piece := s.next.Add(1) - 1; piece < s.end {
				m.piece(scratch, x, int(piece))
			}
		}
	}
}

// input returns the quantised activations.
func (m *multiplying) input(scratch *worker) *activations {
	if m.x.Rows > ownRows {
		return &m.shared
	}
	for t := range scratch.own.tiles() {
		scratch.own.fill(m.set, &m.x, t)
	}
	return &scratch.own
}

func (m *multiplying) piece(scratch *worker, x *activations, piece int) {
	strip, band := piece/m.bands, piece%m.bands
	spans := m.spans
	for strip >= spans[0].strips {
		strip, spans = strip-spans[0].strips, spans[1:]
	}
	s := &spans[0]
	first := strip * s.panels
	end := min(first+s.panels, s.w.panels())
	for t := band * x.tiles() / m.bands; t < (band+1)*x.tiles()/m.bands; t++ {
		blocks, rows := x.tile(t)
		dst := kernels.As[float32](m.dst.Buffer.Host)[t*tileRows*m.dst.Stride+s.column:]
		s.w.multiply(dst[:(rows-1)*m.dst.Stride+s.w.rows], m.dst.Stride, blocks, rows, first, end, m.add, &scratch.edge)
	}
}
