package float

import "github.com/divkv/divkv/kernels/cpu/internal/team"

const (
	decodeChunk    = 48 << 10 // bytes of weights in a chunk
	decodeDistance = 3072     // bytes by which prefetching leads, beyond one group of rows
	streamDistance = 768      // the same for each of several streams
)

// decoder multiplies a few tokens by weights as they stream from memory.
type decoder struct {
	product
	simd    *simd
	height  int         // weight rows in a chunk
	scratch [][]float32 // each worker's, for what the assembly leaves
}

func (d *decoder) run(s *team.Dealer, job product) {
	d.product = job
	d.height = dotRows * ceilDiv(decodeChunk, dotRows*job.weights[0].Type.Size(job.x.cols))
	for worker, old := range d.scratch {
		d.scratch[worker] = grow(old, dotRows*job.x.cols)
	}
	s.Run(d.bands(d.height), d)
}

// Do multiplies one band. Which code computes an output depends on the weight's shape alone.
func (d *decoder) Do(worker, chunk int) {
	b := d.band(d.height, chunk)
	whole := 0
	if b.Cols >= d.simd.lanes {
		whole = b.count / dotRows * dotRows
		if d.simd.types[b.Type].streams != nil {
			d.mulStreams(b.part(0, whole), d.scratch[worker])
		} else {
			d.mulRegisters(b.part(0, whole))
			d.addColumns(b.part(0, whole), d.scratch[worker])
		}
	}
	for i := whole; i < b.count; i += portableGroup {
		d.mulGroup(b.part(i, portableGroup), d.scratch[worker])
	}
}

// mulRegisters takes the tokens past each group of rows in equal passes, each of which prefetches
// its part of a later group.
func (d *decoder) mulRegisters(b band) {
	dots := d.simd.types[b.Type].dot
	passes := ceilDiv(d.x.rows, len(dots))
	each := ceilDiv(d.x.rows, passes)
	stride := b.Type.Size(b.Cols)
	aheadStep := ceilDiv(b.Type.Size(dotRows*d.simd.lanes), passes)
	aheadPass := dotRows * stride / passes
	for i := 0; i < b.count; i += dotRows {
		w, bias := &b.Data[(b.first+i)*stride], &noBias[0]
		if b.bias != nil {
			bias = &b.bias[b.first+i]
		}
		ahead := dotRows*stride + decodeDistance
		for token := 0; token < d.x.rows; token += each {
			dots[min(each, d.x.rows-token)-1](d.dst.at(token, b.column+i), d.x.at(token, 0), bias, w,
				4*d.dst.stride, 4*d.x.stride, b.Cols, ahead, aheadStep, d.add)
			ahead += aheadPass
		}
	}
}

// mulStreams does as many rows as b has, but takes an equal share of them from each quarter of the
// weight. A core reads memory faster in several streams than in one: a processor runs only so far
// ahead of each.
func (d *decoder) mulStreams(b band, scratch []float32) {
	kernels := d.simd.types[b.Type].streams
	passes := ceilDiv(d.x.rows, len(kernels))
	each := ceilDiv(d.x.rows, passes)
	stride, quarter, column := b.Type.Size(b.Cols), b.Rows/dotRows, b.column-b.first
	aheadStep := ceilDiv(b.Type.Size(d.simd.lanes), passes)
	first, count, sums := b.first/dotRows, b.count/dotRows, scratch[:dotRows*each]
	for i := first; i < first+count; i++ {
		ahead := streamDistance + stride - stride/passes
		for token := 0; token < d.x.rows; token += each {
			tokens := min(each, d.x.rows-token)
			kernels[tokens-1](&sums[0], d.x.at(token, 0), &b.Data[i*stride], quarter*stride, 4*d.x.stride, b.Cols, ahead, aheadStep)
			ahead += stride / passes
			for j, sum := range sums[:dotRows*tokens] {
				row := j%dotRows*quarter + i
				if b.bias != nil {
					sum += b.bias[row]
				}
				dst := d.dst.at(token+j/dotRows, column+row)
				if d.add {
					sum += *dst
				}
				*dst = sum
			}
		}
	}
	for q := range dotRows {
		d.addColumns(band{b.Weight, q*quarter + first, count, column + q*quarter + first}, scratch)
	}
}

// addColumns adds the products of the columns that fill no register.
func (d *decoder) addColumns(b band, scratch []float32) {
	if scratch = scratch[:b.Cols%d.simd.lanes]; len(scratch) == 0 {
		return
	}
	from := b.Cols - len(scratch)
	for i := range b.count {
		b.Type.Decode(scratch, b.bytes(i, from))
		for token := range d.x.rows {
			var sum float32
			for k, v := range d.x.row(token)[from:] {
				sum += v * scratch[k]
			}
			*d.dst.at(token, b.column+i) += sum
		}
	}
}
