package float

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/team"
)

const (
	readBytes  = 512 << 20 // beyond the caches that a few cores can reach
	readChunk  = 256 << 10
	readStride = 1024
	peakSteps  = 1 << 14
	peakChunks = 64 // for each worker
	limitTime  = 100 * time.Millisecond
)

// Limits measures the team's read bandwidth from memory and its peak float32 rate at this level. It
// takes 0.2 to 0.4 s, and 512 MiB that it leaves to the garbage collector.
func (m *Multiplier) Limits() (readBytesPerSecond, flopsPerSecond float64) {
	r := &reader{simd: m.simd, data: make([]byte, readBytes), sums: make([]uint64, readBytes/readChunk)}
	m.dealer.Run(len(r.sums), toucher(r.data))
	readBytesPerSecond = readBytes / m.fastest(len(r.sums), r)

	p := &peaker{simd: m.simd, sums: make([]float32, peakChunks*m.team.Size())}
	for i := range p.values {
		p.values[i] = float32(math.Sin(float64(i + 1)))
	}
	return readBytesPerSecond, float64(len(p.sums)) * p.flops() / m.fastest(len(p.sums), p)
}

// fastest returns the seconds of the best of the runs that fit in limitTime. Short runs are
// averaged, for clocks that tick slowly.
func (m *Multiplier) fastest(chunks int, task team.Task) float64 {
	best := math.Inf(1)
	for start := time.Now(); time.Since(start) < limitTime; {
		runs, began := 0.0, time.Now()
		for runs == 0 || time.Since(began) < limitTime/10 {
			m.dealer.Run(chunks, task)
			runs++
		}
		best = min(best, time.Since(began).Seconds()/runs)
	}
	return best
}

// toucher writes to every page, for pages never written all share the same memory.
type toucher []byte

func (t toucher) Do(_, chunk int) {
	for i := chunk * readChunk; i < (chunk+1)*readChunk; i += 4096 {
		binary.LittleEndian.PutUint64(t[i:], uint64(i+1))
	}
}

type reader struct {
	simd *simd
	data []byte
	sums []uint64 // keep the portable loop alive
}

func (r *reader) Do(_, chunk int) {
	data := r.data[chunk*readChunk:][:readChunk]
	if r.simd != nil && r.simd.types[kernels.F32].streams != nil {
		r.simd.read(&data[0], readChunk/dotRows, 0)
		return
	}
	if r.simd != nil {
		for i := 0; i < len(data); i += dotRows * readStride {
			r.simd.read(&data[i], readStride, dotRows*readStride+decodeDistance)
		}
		return
	}
	var sum uint64
	for i := 0; i < len(data); i += 4 * line {
		sum += uint64(data[i]) // one byte brings in its whole line
	}
	r.sums[chunk] = sum
}

type peaker struct {
	simd   *simd
	values [64]float32
	sums   []float32 // keep the portable loop alive
}

// flops returns the work of one chunk.
func (p *peaker) flops() float64 {
	if p.simd == nil {
		return 2 * 8 * peakSteps
	}
	return float64(2 * 2 * p.simd.tileTokens * p.simd.lanes * peakSteps)
}

func (p *peaker) Do(_, chunk int) {
	if p.simd != nil {
		p.simd.peak(&p.values[0], peakSteps)
		return
	}
	v := &p.values
	a, b, c, d, e, f, g, h := v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
	scale, shift := v[8], v[9]
	for range peakSteps {
		a, b, c, d = a*scale+shift, b*scale+shift, c*scale+shift, d*scale+shift
		e, f, g, h = e*scale+shift, f*scale+shift, g*scale+shift, h*scale+shift
	}
	p.sums[chunk] = a + b + c + d + e + f + g + h
}
