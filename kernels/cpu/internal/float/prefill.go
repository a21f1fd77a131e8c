package float

const (
	maxPanel = 32 // weight rows in the widest panel
	maxTile  = 12 // tokens in the tallest tile
)

var (
	// blockLines bounds the columns that are packed at once, so that a chunk's panels stay in the
	// second-level cache. It is in lines of a token.
	blockLines = 64
	// chunkPanels is how many panels use a tile while it is near.
	chunkPanels = 1
	// chunkTiles bounds the time of a chunk.
	chunkTiles = 64
	// workerChunks is the fewest chunks for each worker before tokens are split too.
	workerChunks = 4
)

// prefiller multiplies many tokens by weights that it transposes into panels, a few at a time. Each
// output is summed column by column in one lane, and so does not depend on the tile that holds it.
type prefiller struct {
	product
	simd    *simd
	tiles   tiles
	height  int // weight rows in a chunk
	splits  int // chunks that share a band, each with its part of the tiles
	scratch []prefillScratch
}

type prefillScratch struct {
	panels []float32
	// What does not fill a panel or a line goes through these.
	weights [maxPanel / 2][4 * line]byte
	dst     [maxTile][maxPanel]float32
	bias    [maxPanel]float32
}

// run multiplies by weights that all have the same form.
func (p *prefiller) run(s *shares, job product, f *form) {
	p.product = job
	p.tiles.pack(s, job.x, f)
	p.height = chunkPanels * 2 * p.simd.lanes
	for i := range p.scratch {
		p.scratch[i].panels = grow(p.scratch[i].panels, p.height*blockLines*line)
	}
	bands, tiles := p.bands(p.height), p.tiles.count()
	p.splits = min(tiles, max(ceilDiv(tiles, chunkTiles), ceilDiv(workerChunks*(len(p.scratch)-1), bands)))
	s.run(bands*p.splits, p)
}

// Do multiplies one band by its part of the tiles.
func (p *prefiller) Do(worker, chunk int) {
	s, t := &p.scratch[worker], &p.tiles
	b, split := p.band(p.height, chunk/p.splits), chunk%p.splits
	width := 2 * p.simd.lanes
	each := ceilDiv(t.lines, ceilDiv(t.lines, blockLines))

	// While it computes, a chunk fetches the weights of the next, and then marks time.
	ahead := p.band(p.height, (chunk+1)/p.splits)
	if ahead.count == 0 {
		ahead = b
	}
	next := ahead.Data[ahead.first*ahead.Type.Size(b.Cols):][:ahead.count*ahead.Type.Size(b.Cols)]

	for from := 0; from < t.lines; from += each {
		lines := min(each, t.lines-from)
		for i := 0; i < b.count; i += width {
			p.packPanel(s, s.panels[i*lines*line:], b.part(i, width), from, lines)
		}
		for tile := split * t.count() / p.splits; tile < (split+1)*t.count()/p.splits; tile++ {
			for i := 0; i < b.count; i += width {
				p.mulTile(s, &s.panels[i*lines*line], b.part(i, width), tile, from, lines, &next[0])
				if step := 2 * 4 * line * lines; step < len(next) {
					next = next[step:]
				}
			}
		}
	}
}

// packPanel transposes some lines of b, so that the words of one column lie together.
func (p *prefiller) packPanel(s *prefillScratch, panel []float32, b band, from, lines int) {
	lanes, values := p.simd.lanes, p.tiles.form.lineValues
	pack := p.simd.types[b.Type].pack
	for i := 0; i < b.count; i += lanes {
		half, whole := b.part(i, lanes), 0
		if half.count == lanes {
			whole = min(lines, b.Cols/values-from)
		}
		if whole > 0 {
			pack(&panel[i], &half.bytes(0, from*values)[0], b.Type.Size(b.Cols), whole)
		}
		for l := whole; l < lines; l++ {
			clear(s.weights[:])
			for row := range half.count {
				copy(s.weights[row][:], half.bytes(row, (from+l)*values))
			}
			pack(&panel[l*line*2*lanes+i], &s.weights[0][0], len(s.weights[0]), 1)
		}
	}
}

// mulTile multiplies some lines of a tile by the panel that holds the same lines of b.
func (p *prefiller) mulTile(s *prefillScratch, panel *float32, b band, tile, from, lines int, ahead *byte) {
	first, tokens := p.tiles.tokens(tile)
	kernel := p.tiles.form.tile[(3*tokens-1)/p.tiles.height]
	x, add, bias := p.tiles.at(tile, 0, from), p.add || from > 0, noBias[:]
	if b.bias != nil && from == 0 {
		bias = b.bias[b.first:]
	}
	if b.count == 2*p.simd.lanes {
		kernel(p.dst.at(first, b.column), x, &bias[0], panel, ahead, 4*p.dst.stride, tokens, lines, add)
		return
	}
	copy(s.bias[:], bias)
	for i := range tokens {
		copy(s.dst[i][:b.count], p.dst.row(first + i)[b.column:])
	}
	kernel(&s.dst[0][0], x, &s.bias[0], panel, ahead, 4*maxPanel, tokens, lines, add)
	for i := range tokens {
		copy(p.dst.row(first + i)[b.column:], s.dst[i][:b.count])
	}
}
