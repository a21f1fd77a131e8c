package vector

import "math"

// A tile is a matrix whose rows are TileWidth elements apart, and whose columns are independent
// problems: no loop here mixes two columns, so a column's bits do not depend on its neighbours.
// The loops work on the first width columns, a multiple of Lanes.

// TileVectors is the number of vectors in a row of a tile.
const TileVectors = 3

// TileWidth returns the number of columns of a tile.
func (u Unit) TileWidth() int { return TileVectors * u.lanes }

// TileRows returns the number that must divide the rows of a Product.
func (u Unit) TileRows() int { return u.tileRows }

// Product sets row i of the tile dst to Σ a[k·aStride+i]·(row k of the tile b) over k below depth,
// added in that order. With fade, the sum starts from the old row times fade, and else from 0.
// Meanwhile it prefetches ahead.
func (u Unit) Product(dst, a []float32, aStride int, b []float32, rows, depth, width int, fade []float32, ahead []byte) {
	stride := u.TileWidth()
	dst, a, b = dst[:rows*stride], a[:(depth-1)*aStride+rows], b[:depth*stride]
	if u.asm != nil {
		var first *float32
		if fade != nil {
			first = &fade[:width][0]
		}
		next, step := spread(ahead, rows/u.TileRows()*depth)
		u.asm.tile[width/u.lanes-1](&dst[0], &a[0], 4*aStride, &b[0], rows, depth, first, next, step)
		return
	}
	for i := 0; i < rows; i += 2 {
		for c := 0; c < width; c += 4 {
			x, y := (*[4]float32)(dst[i*stride+c:]), (*[4]float32)(dst[(i+1)*stride+c:])
			var x0, x1, x2, x3, y0, y1, y2, y3 float32
			if fade != nil {
				f := (*[4]float32)(fade[c:])
				x0, x1, x2, x3 = x[0]*f[0], x[1]*f[1], x[2]*f[2], x[3]*f[3]
				y0, y1, y2, y3 = y[0]*f[0], y[1]*f[1], y[2]*f[2], y[3]*f[3]
			}
			for k := range depth {
				p, q, v := a[k*aStride+i], a[k*aStride+i+1], (*[4]float32)(b[k*stride+c:])
				x0, x1, x2, x3 = x0+p*v[0], x1+p*v[1], x2+p*v[2], x3+p*v[3]
				y0, y1, y2, y3 = y0+q*v[0], y1+q*v[1], y2+q*v[2], y3+q*v[3]
			}
			*x, *y = [4]float32{x0, x1, x2, x3}, [4]float32{y0, y1, y2, y3}
		}
	}
}

// Mask sets to -Inf those of a tile's first rows whose index is not below their column's visible.
func (u Unit) Mask(scores []float32, rows, width int, visible []float32) {
	stride := u.TileWidth()
	scores, visible = scores[:rows*stride], visible[:width]
	if u.asm != nil {
		for c := 0; c < width; c += u.lanes {
			u.asm.mask(&scores[c], rows, &visible[c])
		}
		return
	}
	for c, n := range visible {
		for i := max(int(n), 0); i < rows; i++ {
			scores[i*stride+c] = float32(math.Inf(-1))
		}
	}
}

// Softmax is one step of the online softmax, in base 2, down each column of a tile. It raises top,
// which is finite, to the highest score, and turns each score into 2^(score-top). fade becomes the
// factor by which earlier weights have shrunk, and total becomes total·fade plus the new weights.
// Scores of -Inf leave all as it would be without them, to the bit.
func (u Unit) Softmax(scores []float32, rows, width int, top, total, fade []float32) {
	stride := u.TileWidth()
	scores, top, total, fade = scores[:rows*stride], top[:width], total[:width], fade[:width]
	if u.asm != nil {
		for c := 0; c < width; c += u.lanes {
			u.asm.softmax(&scores[c], rows, &top[c], &total[c], &fade[c])
		}
		return
	}
	for c, old := range top {
		high, sum := old, float32(0)
		for i := c; i < len(scores); i += stride {
			if scores[i] > high {
				high = scores[i]
			}
		}
		for i := c; i < len(scores); i += stride {
			scores[i] = exp2(scores[i] - high)
			sum += scores[i]
		}
		top[c], fade[c] = high, exp2(old-high)
		total[c] = total[c]*fade[c] + sum
	}
}
