package float

import "github.com/divkv/divkv/kernels/cpu/internal/team"

const (
	maxPanel = 32 // weight rows in the widest panel
	maxTile  = 12 // tokens in the tallest tile

	// blockLines bounds the columns that are packed at once, so that a panel stays in the
	// second-level cache. It is in lines of a token.
	blockLines = 80
	// splitBytes bounds the tiles that pass one panel, so that they stay in the last-level cache.
	splitBytes = 4 << 20
	// workerChunks is the fewest chunks for each worker before tokens are split too.
	workerChunks = 4
)

// prefiller multiplies many tokens by weights that it transposes into panels, one at a time. Each
// output is summed column by column in one lane, and so does not depend on the tile that holds it.
type prefiller struct {
	product
	simd    *simd
	tiles   tiles
	width   int // weight rows in a panel
	panels  int
	splits  int // parts into which the tiles are cut
	scratch []prefillScratch
}

type prefillScratch struct {
	panel []float32
	// What does not fill a panel or a line goes through these.
	weights [maxPanel / 2][4 * line]byte
	dst     [maxTile][maxPanel]float32
	bias    [maxPanel]float32
}

// run multiplies by weights that all have the same form.
func (p *prefiller) run(s *team.Dealer, job product, f *form) {
	p.product = job
	p.tiles.pack(s, job.x, f)
	for i := range p.scratch {
		p.scratch[i].panel = grow(p.scratch[i].panel, p.width*blockLines*line)
	}
	p.panels = p.bands(p.width)
	forWorkers := ceilDiv(workerChunks*(len(p.scratch)-1), p.panels)
	p.splits = min(p.tiles.count, max(ceilDiv(4*len(p.tiles.data), splitBytes), forWorkers))
	s.Run(p.panels*p.splits, p)
}

// Do multiplies one panel by one part of the tiles.
func (p *prefiller) Do(worker, chunk int) {
	s, t := &p.scratch[worker], &p.tiles
	b, split := p.band(p.width, chunk%p.panels), chunk/p.panels
	firstTile, endTile := split*t.count/p.splits, (split+1)*t.count/p.splits
	each := ceilDiv(t.lines, ceilDiv(t.lines, blockLines))

	// While it computes, a chunk fetches the weights of the next at an even pace.
	next := p.band(p.width, (chunk+1)%p.panels)
	stride := next.Type.Size(next.Cols)
	ahead := next.Data[next.first*stride:][:next.count*stride]
	turns := (endTile - firstTile) * t.lines * lineTurns
	aheadStep := min(ceilDiv(len(ahead), turns), aheadRegisters*4*p.simd.lanes)

	for from := 0; from < t.lines; from += each {
		lines, add := min(each, t.lines-from), p.add || from > 0
		p.packPanel(s, b, from, lines)
		clear(s.bias[:])
		if b.bias != nil && from == 0 {
			copy(s.bias[:], b.bias[b.first:])
		}
		for tile := firstTile; tile < endTile; tile++ {
			first, tokens := t.tokens(tile)
			kernel, x := t.kernel(tokens), t.at(tile, 0, from)
			if b.count == p.width {
				kernel(p.dst.at(first, b.column), x, &s.bias[0], &s.panel[0], &ahead[0], 4*p.dst.stride, tokens, lines, aheadStep, add)
			} else {
				for i := range tokens {
					copy(s.dst[i][:b.count], p.dst.row(first + i)[b.column:])
				}
				kernel(&s.dst[0][0], x, &s.bias[0], &s.panel[0], &ahead[0], 4*maxPanel, tokens, lines, aheadStep, add)
				for i := range tokens {
					copy(p.dst.row(first + i)[b.column:], s.dst[i][:b.count])
				}
			}
			if step := aheadStep * lineTurns * lines; step < len(ahead) {
				ahead = ahead[step:]
			}
		}
	}
}

// packPanel transposes some lines of b, so that the words of one column lie together.
func (p *prefiller) packPanel(s *prefillScratch, b band, from, lines int) {
	lanes, values := p.simd.lanes, p.tiles.form.lineValues
	pack := p.simd.types[b.Type].pack
	for i := 0; i < b.count; i += lanes {
		half, whole := b.part(i, lanes), 0
		if half.count == lanes {
			whole = min(lines, b.Cols/values-from)
		}
		if whole > 0 {
			pack(&s.panel[i], &half.bytes(0, from*values)[0], b.Type.Size(b.Cols), whole)
		}
		for l := whole; l < lines; l++ {
			clear(s.weights[:])
			for row := range half.count {
				copy(s.weights[row][:], half.bytes(row, (from+l)*values))
			}
			pack(&s.panel[l*line*p.width+i], &s.weights[0][0], len(s.weights[0]), 1)
		}
	}
}
