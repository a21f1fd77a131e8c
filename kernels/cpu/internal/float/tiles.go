package float

import "github.com/divkv/divkv/kernels/cpu/internal/team"

// tiles is the tokens of a product in the order in which a tileKernel reads them: for each tile, the
// first cache line of each of its tokens, then the second, and so on. Zeros fill a token's last line.
type tiles struct {
	x      matrix
	form   *form
	height int // tokens in a tile
	count  int
	lines  int // in a token
	data   []float32
	edges  [][2 * line]float32 // each worker's copy of a token's last values
}

func (t *tiles) pack(s *team.Dealer, x matrix, f *form) {
	t.x, t.form = x, f
	t.count, t.lines = ceilDiv(x.rows, t.height), ceilDiv(x.cols, f.lineValues)
	t.data = grow(t.data, t.count*t.height*t.lines*line)
	s.Run(t.count, t)
}

// kernel returns the smallest kernel that covers that many tokens.
func (t *tiles) kernel(tokens int) tileKernel {
	if tokens == t.height {
		return t.form.tile[2]
	}
	return t.form.tile[(3*tokens-1)/t.height]
}

// tokens returns the first token of a tile, and how many it has.
func (t *tiles) tokens(tile int) (first, n int) {
	return tile * t.height, min(t.height, t.x.rows-tile*t.height)
}

// at returns a line of one of a tile's tokens.
func (t *tiles) at(tile, token, index int) *float32 {
	return &t.data[((tile*t.lines+index)*t.height+token)*line]
}

// Do packs one tile.
func (t *tiles) Do(worker, tile int) {
	first, n := t.tokens(tile)
	whole := t.x.cols / t.form.lineValues
	for token := range n {
		row := t.x.row(first + token)
		if whole > 0 {
			t.form.pack(t.at(tile, token, 0), &row[0], whole)
		}
		if whole < t.lines {
			edge := t.edges[worker][:]
			clear(edge[copy(edge, row[whole*t.form.lineValues:]):])
			t.form.pack(t.at(tile, token, whole), &edge[0], 1)
		}
	}
}
