package vector

import "github.com/divkv/divkv/kernels"

// Fixed is the tile loops in 16-bit fixed point, for processors that multiply pairs of int16s and
// add them to int32s at twice the rate of float32s.
//
// No sum can overflow. A packed column has a Euclidean length just under 2¹⁵, so the product of two
// is under 2³⁰. The elements of a packed row are under 2¹³, so 64 rows make a column shorter than
// 2¹⁶, and its product with a packed column is under 2³¹.
type Fixed struct {
	packColumns func(dst *int32, src *float32, pitch, rows int, units *float32)
	packRows    func(dst *int32, src *float32, rows, n int, units *float32)
	softmax     func(scores *float32, keys int, top, total, fade, rowUnits *float32, dst *int32, units *float32)
	tile        [TileVectors]fixedRoutine
}

type fixedRoutine = func(dst *float32, a *int32, aStride int, b *int32, rows, depth int, units, rowUnits, fade *float32, ahead *byte,
	step int)

const (
	fixedLanes = 16
	fixedWidth = TileVectors * fixedLanes
)

// Fixed returns nil if the Unit has no fixed point.
func (u Unit) Fixed() *Fixed { return u.fixed }

// Packed is a matrix in fixed point.
type Packed struct {
	rows, cols int
	pairs      []int32   // [rows/2][cols]; the even row is in the low half
	units      []float32 // what 1 stands for in each column, or in each row
}

// NewPacked returns room for an even number of rows. Fixed needs cols to be a multiple of Grain.
func NewPacked(rows, cols int) Packed {
	return Packed{rows, cols, kernels.As[int32](kernels.Bytes(Make(rows / 2 * cols))), Make(max(rows, cols))}
}

// PackColumns rounds the first width columns of src, which has dst's shape, each in its own unit.
func (f *Fixed) PackColumns(dst *Packed, src []float32, width int) {
	src = src[:dst.rows*dst.cols]
	for c := 0; c < width; c += fixedLanes {
		f.packColumns(&dst.pairs[:dst.cols][c], &src[c], 4*dst.cols, dst.rows, &dst.units[c])
	}
}

// PackRows rounds an even number of rows, at most 64, each in its own unit.
func (f *Fixed) PackRows(dst *Packed, src []float32) {
	f.packRows(&dst.pairs[:len(src)/2][0], &src[0], len(src)/dst.cols&^1, dst.cols, &dst.units[0])
}

// Softmax is Unit.Softmax, but packs the weights into the tile dst, ready to multiply values, which
// is packed by rows. It overwrites one more row of scores, and weights below 2⁻⁶⁰ are 0.
func (f *Fixed) Softmax(dst *Packed, scores []float32, rows, width int, top, total, fade []float32, values *Packed) {
	scores, top, total, fade = scores[:(rows+1)*fixedWidth], top[:width], total[:width], fade[:width]
	pairs, rowUnits := dst.pairs[:(rows+1)/2*fixedWidth], values.units[:rows]
	for c := 0; c < width; c += fixedLanes {
		f.softmax(&scores[c], rows, &top[c], &total[c], &fade[c], &rowUnits[0], &pairs[c], &dst.units[c])
	}
}

// Product is Unit.Product. Without fade, a and the tile b come from PackColumns. With it, a comes
// from PackRows and b from Softmax.
func (f *Fixed) Product(dst []float32, a, b *Packed, rows, depth, width int, fade []float32, ahead []byte) {
	var first *float32
	if fade != nil {
		first = &fade[:width][0]
	}
	depth = (depth + 1) / 2
	next, step := spread(ahead, rows/(fixedLanes/2)*depth)
	f.tile[width/fixedLanes-1](&dst[:rows*fixedWidth][0], &a.pairs[:(depth-1)*a.cols+rows][0], 4*a.cols,
		&b.pairs[:depth*fixedWidth][0], rows, depth, &b.units[0], &a.units[:rows][0], first, next, step)
}
