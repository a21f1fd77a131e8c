package quant

import (
	"math"
	"unsafe"

	"github.com/divkv/divkv/kernels"
)

// tileRows is the most rows of activations that a kernel holds sums for.
const tileRows = 6

// block is 32 activations, rounded to 8 bits: one cache line.
type block struct {
	levels [blockCols]int8 // from -127 to 127
	// starts are where the assembly's integer sums start: minus the sum of the levels times the centre
	// of each kind of weight. Only gen/quant knows their form.
	starts [5]int32
	scale  float32
	sum    float32 // scale times the sum of the levels
	_      int32
}

// start8 is the index of the start for 8-bit levels.
const start8 = 3

// address returns b as the assembly takes it.
func (b *block) address() *byte { return (*byte)(unsafe.Pointer(b)) }

// firstSum is sum for the first 16 levels.
func (b *block) firstSum() float32 {
	var sum int32
	for _, level := range b.levels[:blockCols/2] {
		sum += int32(level)
	}
	return b.scale * float32(sum)
}

// activations are room for a matrix's blocks, tile after tile.
type activations []block

func (a *activations) reserve(blocks int) {
	if blocks > len(*a) {
		room := align(make([]byte, (blocks+1)*cacheLine), cacheLine)
		*a = unsafe.Slice((*block)(unsafe.Pointer(&room[0])), blocks)
	}
}

// tile is up to tileRows rows of activations: their first blocks, then their second blocks, and so on.
type tile struct {
	blocks      []block
	first, rows int
}

// tile returns tile t of x. The tiles differ in size by one row at most.
func (a activations) tile(x *kernels.Matrix, t int) tile {
	tiles, cols := ceilDiv(x.Rows, tileRows), x.Cols/blockCols
	first, end := t*x.Rows/tiles, (t+1)*x.Rows/tiles
	return tile{blocks: a[first*cols : end*cols], first: first, rows: end - first}
}

// fill quantises the tile's rows of x.
func (t tile) fill(set *instructionSet, x *kernels.Matrix) {
	for r := range t.rows {
		set.quantise(t.blocks[r].address(), t.rows, &x.Row(t.first + r)[0], x.Cols/blockCols)
	}
}

// smallest is the least range that a block is given, so that 127 over it is finite.
const smallest = 0x1p-120

// quantisePortable rounds n blocks of src, and stores them stride blocks apart. A block with a NaN
// or an infinity gets such a scale.
func quantisePortable(dst *byte, stride int, src *float32, n int) {
	blocks, values := unsafe.Slice((*block)(unsafe.Pointer(dst)), (n-1)*stride+1), unsafe.Slice(src, n*blockCols)
	for i := range n {
		b, x := &blocks[i*stride], values[i*blockCols:][:blockCols]
		top := math.Float32bits(smallest)
		for _, v := range x {
			top = max(top, math.Float32bits(v)&^(1<<31))
		}
		inverse := 127 / math.Float32frombits(top)
		var sum int32
		for c, v := range x {
			const whole = 0x1.8p23 // a float32 this large has no fraction, so adding it rounds
			b.levels[c] = int8(math.Float32bits(float32(v*inverse) + whole))
			sum += int32(b.levels[c])
		}
		b.scale = math.Float32frombits(top) / 127
		b.sum = b.scale * float32(sum)
	}
}
