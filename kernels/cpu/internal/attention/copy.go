package attention

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

// copyBytes is about how much of a page one chunk of a copy takes.
const copyBytes = 256 << 10

// Copier copies pages between pools.
type Copier struct {
	level   isa.Level
	team    *team.Team
	scratch []scratch
	formats map[kernels.Layout]format

	dst, src []byte
	to, from format
	moves    []kernels.Move
	heads    int // to a chunk, counted through the layers
	chunks   int // to a page
}

// NewCopier returns a Copier that works on t.
func NewCopier(level isa.Level, t *team.Team) *Copier {
	return &Copier{level: level, team: t, formats: map[kernels.Layout]format{}}
}

func (c *Copier) format(l kernels.Layout) format {
	if _, ok := c.formats[l]; !ok {
		c.formats[l] = newFormat(c.level, l)
	}
	return c.formats[l]
}

// Copy copies pages between pools of one shape, and converts them if the types differ. No page is
// the target of one move and named by another.
func (c *Copier) Copy(dst, src kernels.Pool, moves []kernels.Move) {
	c.dst, c.src, c.moves = dst.Buffer.Host, src.Buffer.Host, moves
	c.to, c.from = c.format(dst.Layout), c.format(src.Layout)
	if c.to.Type != c.from.Type && (c.scratch == nil || len(c.scratch[0].key) != c.to.HeadDim) {
		c.scratch = newScratch(c.team.Size(), c.to.HeadDim)
	}
	c.heads = ceilDiv(copyBytes, 2*c.from.slab)
	c.chunks = ceilDiv(c.to.Layers*c.to.KVHeads, c.heads)
	c.team.Run(len(moves)*c.chunks, c)
}

// Do copies one chunk.
func (c *Copier) Do(worker, chunk int) {
	move, first := c.moves[chunk/c.chunks], chunk%c.chunks*c.heads
	end := min(first+c.heads, c.to.Layers*c.to.KVHeads)
	if c.to.Type == c.from.Type {
		offset, size := 2*first*c.to.slab, 2*(end-first)*c.to.slab
		c.to.unit.Stream(c.dst[int(move.To)*c.to.pageBytes+offset:][:size], c.src[int(move.From)*c.to.pageBytes+offset:][:size])
		return
	}
	s := &c.scratch[worker]
	for head := first; head < end; head++ {
		keys, values := c.from.slabs(c.src, move.From, head)
		toKeys, toValues := c.to.slabs(c.dst, move.To, head)
		c.to.codec.putSlabs(toKeys, toValues, c.from.codec.keys(keys, s), c.from.codec.values(values, pageTokens, s), s)
	}
}
