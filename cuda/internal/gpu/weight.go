package gpu

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"sync"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
)

type weight struct {
	planes       [planeCount]uint64
	bias         uint64
	rows, chunks int32
}

// loaded is a kernels.Weight.
type loaded struct {
	seal.Mark
	weight
	cols    int
	kernels *weightKernels
	owner   *backend
}

func (w *loaded) Shape() (rows, cols int) { return int(w.rows), w.cols }

// The planes of a weight, which weight.cuh describes.
const (
	levels = iota
	high
	scales
	groups
	planeCount
)

// planeBytes is the bytes that 32 numbers of 4 rows take in each plane.
var planeBytes = map[kernels.DType][planeCount]int{
	kernels.F32:    {512},
	kernels.F16:    {256},
	kernels.BF16:   {256},
	kernels.Q8_0:   {128, 0, 8},
	kernels.Q4_0:   {64, 0, 8},
	kernels.Q5_0:   {64, 16, 8},
	kernels.Q5_1:   {64, 16, 16},
	kernels.Q4_K:   {64, 0, 2, 8},
	kernels.Q5_K:   {64, 16, 2, 8},
	kernels.Q6_K:   {64, 32, 1, 8},
	kernels.Q4_1:   {64, 0, 16},
	kernels.Q2_K:   {32, 0, 2, 8},
	kernels.Q3_K:   {32, 16, 1, 8},
	kernels.IQ4_NL: {64, 0, 8},
}

func (b *backend) Load(t kernels.Tensor, bias []float32) (kernels.Weight, error) {
	if err := t.Check(bias); err != nil {
		return nil, err
	}
	chunks := ceilDiv(t.Cols, 8)
	w := &loaded{weight: weight{rows: int32(t.Rows), chunks: int32(chunks)}, cols: t.Cols, owner: b}
	var offsets [planeCount + 1]int
	for i, size := range planeBytes[t.Type] {
		offsets[i+1] = offsets[i] + roundUp(ceilDiv(t.Rows, 4)*chunks*size/4, 128)
	}
	size := offsets[planeCount]

	var address uint64
	err := b.do(func() {
		w.kernels = b.kernelsFor(t.Type)
		address = b.t.Alloc(size + 4*len(bias))
		switch {
		case address == 0:
		case t.Type.BlockValues() == 1 && t.Cols%8 == 0:
			b.t.Clear(b.stream, address, size)
			b.uploadBytes(address, t.Data)
		default:
			packed, err := pack(t, offsets)
			b.t.Fail(err)
			b.uploadBytes(address, packed)
		}
		b.uploadBytes(address+uint64(size), kernels.Bytes(bias))
		if b.t.Failed() {
			b.t.Finish(b.stream)
			b.t.Free(address)
		}
	})
	if err != nil {
		return nil, err
	}
	b.weights = append(b.weights, address)
	for i := range w.planes {
		w.planes[i] = address + uint64(offsets[i])
	}
	if bias != nil {
		w.bias = address + uint64(size)
	}
	return w, nil
}

func (b *backend) Repack(t kernels.Tensor, as kernels.DType, order func(int) int, bias []float32) (kernels.Weight, error) {
	if err := t.Check(bias); err != nil {
		return nil, err
	}
	if as != t.Type || order != nil {
		if err := guard(func() { t = t.Arrange(as, order) }); err != nil {
			return nil, err
		}
	}
	return b.Load(t, bias)
}

// pack returns a tensor in the kernels' layout, with its planes at the given offsets.
func pack(t kernels.Tensor, offsets [planeCount + 1]int) ([]byte, error) {
	packed, quads := make([]byte, offsets[planeCount]), ceilDiv(t.Rows, 4)
	failures := make([]error, min(runtime.GOMAXPROCS(0), quads))
	var wg sync.WaitGroup
	for worker := range failures {
		wg.Go(func() {
			failures[worker] = guard(func() {
				for row := worker * quads / len(failures) * 4; row < min((worker+1)*quads/len(failures)*4, t.Rows); row++ {
					if t.Type.BlockValues() == 1 {
						copy(packed[row*t.Type.Size(roundUp(t.Cols, 8)):], t.Row(row))
						continue
					}
					p := packer{row: row % 4}
					for i, size := range planeBytes[t.Type] {
						p.planes[i] = packed[offsets[i]+row/4*(t.Cols*size/32):]
					}
					for data, size := t.Row(row), t.Type.Size(t.Type.BlockValues()); len(data) > 0; data = data[size:] {
						p.block(t.Type, data[:size])
					}
				}
			})
		})
	}
	wg.Wait()
	return packed, cmp.Or(failures...)
}

// packer writes one row's share of a quad.
type packer struct {
	planes [planeCount][]byte
	row    int // in the quad
}

// put appends an entry to a plane, beside those of the quad's other rows.
func (p *packer) put(plane int, entry ...byte) {
	copy(p.planes[plane][p.row*len(entry):], entry)
	p.planes[plane] = p.planes[plane][4*len(entry):]
}

// gather appends to a plane the `bits` bits, from bit `shift` on, of each of 8 bytes.
func (p *packer) gather(plane int, eight []byte, shift, bits int) {
	x := binary.LittleEndian.Uint64(eight) >> shift & ((1<<bits - 1) * 0x0101010101010101)
	x = (x | x>>(8-bits)) & ((1<<(2*bits) - 1) * 0x0001000100010001)
	x = (x | x>>(16-2*bits)) & ((1<<(4*bits) - 1) * 0x0000000100000001)
	x |= x >> (32 - 4*bits)
	entry := [4]byte{byte(x), byte(x >> 8), byte(x >> 16), byte(x >> 24)}
	p.put(plane, entry[:bits]...)
}

// gatherPairs appends chunk c's share of the 64 bytes in which a K type has two bits of each number.
func (p *packer) gatherPairs(plane int, pairs []byte, c int) {
	p.gather(plane, pairs[c/16*32+c%4*8:], c/4%4*2, 2)
}

// block appends a block that has GGUF's layout, which package kernels describes.
func (p *packer) block(t kernels.DType, src []byte) {
	switch t {
	case kernels.Q8_0:
		p.put(scales, src[:2]...)
		for c := range 4 {
			p.put(levels, src[2+8*c:][:8]...)
		}
	case kernels.Q4_0, kernels.Q4_1, kernels.IQ4_NL, kernels.Q5_0, kernels.Q5_1:
		p.put(scales, src[:planeBytes[t][scales]/4]...)
		for c := range 4 {
			p.gather(levels, src[len(src)-16+c%2*8:], c/2*4, 4)
			if t == kernels.Q5_0 || t == kernels.Q5_1 {
				p.put(high, src[len(src)-20+c])
			}
		}
	case kernels.Q2_K:
		p.put(scales, src[80:]...)
		for _, both := range src[:16] {
			p.put(groups, both)
		}
		for c := range 32 {
			p.gatherPairs(levels, src[16:], c)
		}
	case kernels.Q3_K:
		p.put(scales, src[108:]...)
		for _, scale := range kernels.Q3KScales(src) {
			p.put(groups, byte(scale))
		}
		for c := range 32 {
			p.gatherPairs(levels, src[32:], c)
			p.gather(high, src[c%4*8:], c/4, 1)
		}
	case kernels.Q4_K, kernels.Q5_K:
		p.put(scales, src[:4]...)
		six := src[4:16]
		for g := range 4 {
			p.put(groups, six[g]&63, six[g+4]&63)
		}
		for g := range 4 {
			p.put(groups, six[g+8]&15|six[g]>>6<<4, six[g+8]>>4|six[g+4]>>6<<4)
		}
		for c := range 32 {
			p.gather(levels, src[len(src)-128+c/8*32+c%4*8:], c/4%2*4, 4)
			if t == kernels.Q5_K {
				p.gather(high, src[16+c%4*8:], c/4, 1)
			}
		}
	case kernels.Q6_K:
		p.put(scales, src[208:]...)
		for _, scale := range src[192:208] {
			p.put(groups, scale)
		}
		for c := range 32 {
			p.gather(levels, src[c/16*64+c%8*8:], c/8%2*4, 4)
			p.gatherPairs(high, src[128:], c)
		}
	}
}
