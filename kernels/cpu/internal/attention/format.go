package attention

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/isa"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// A Q8_0 block as DType.Encode writes it: a half-precision scale, then its signed bytes.
const (
	blockValues = 32
	blockBytes  = 2 + blockValues
)

// format is the order of a page's bytes. For each layer and KV head, a page has a slab of keys and
// then a slab of values. Keys are transposed, [HeadDim][64], so that a vector holds one element of
// many tokens; values are [64][HeadDim]. In Q8_0 the signed bytes have those shapes and the scales
// follow them, [HeadDim/32][64] for keys and [64][HeadDim/32] for values.
//
// Pages outlive the process in archives, so a change here must raise cpu's arithmeticVersion.
type format struct {
	kernels.Layout
	unit      vector.Unit
	slab      int // bytes
	pageBytes int
}

func newFormat(level isa.Level, l kernels.Layout) format {
	if l.HeadDim%vector.Grain != 0 {
		level = isa.Portable
	}
	return format{Layout: l, unit: vector.New(level), slab: pageTokens * l.Type.Size(l.HeadDim), pageBytes: l.PageBytes()}
}

// slabs returns the keys and values of a page's head, where heads are counted through the layers.
func (f *format) slabs(pool []byte, page int32, head int) (keys, values []byte) {
	both := pool[int(page)*f.pageBytes+2*head*f.slab:][:2*f.slab]
	return both[:f.slab], both[f.slab:]
}

func (f *format) putKey(slab []byte, token int, key []float32, s *scratch) {
	switch f.Type {
	case kernels.F32:
		scatter(kernels.As[float32](slab)[token:], key)
	case kernels.F16:
		f.unit.Narrow(s.encoded, key)
		scatter(kernels.As[uint16](slab)[token:], kernels.As[uint16](s.encoded)[:len(key)])
	default:
		f.unit.EncodeQ8(s.encoded, key)
		scales := f.scaleBytes(slab)
		for b := range f.HeadDim / blockValues {
			block := s.encoded[b*blockBytes:][:blockBytes]
			copy(scales[2*(b*pageTokens+token):], block[:2])
			scatter(slab[b*blockValues*pageTokens+token:], block[2:])
		}
	}
}

// scatter writes a column of a slab of keys.
func scatter[T any](dst, column []T) {
	for i, v := range column {
		dst[i*pageTokens] = v
	}
}

func (f *format) putValue(slab []byte, token int, value []float32, s *scratch) {
	switch f.Type {
	case kernels.F32:
		copy(kernels.As[float32](slab)[token*f.HeadDim:], value)
	case kernels.F16:
		f.unit.Narrow(slab[2*token*f.HeadDim:], value)
	default:
		f.unit.EncodeQ8(s.encoded, value)
		blocks, scales := f.HeadDim/blockValues, f.scaleBytes(slab)
		for b := range blocks {
			block := s.encoded[b*blockBytes:][:blockBytes]
			copy(scales[2*(token*blocks+b):], block[:2])
			copy(slab[token*f.HeadDim+b*blockValues:], block[2:])
		}
	}
}

// scaleBytes returns the scales of a Q8_0 slab, or nothing of an empty one.
func (f *format) scaleBytes(slab []byte) []byte { return slab[min(pageTokens*f.HeadDim, len(slab)):] }

// scales returns the scales of a Q8_0 slab in s.scales.
func (f *format) scales(slab []byte, s *scratch) []float32 {
	f.unit.Widen(s.scales, f.scaleBytes(slab))
	return s.scales
}

// floatKeys returns a slab of keys as float32s: the slab itself, or s.keys.
func (f *format) floatKeys(slab []byte, s *scratch) []float32 {
	switch f.Type {
	case kernels.F32:
		return kernels.As[float32](slab)
	case kernels.F16:
		f.unit.Widen(s.keys, slab)
	default:
		const size = blockValues * pageTokens
		scales := f.scales(slab, s)
		for b := range f.HeadDim / blockValues {
			f.unit.WidenRows(s.keys[b*size:][:size], slab[b*size:], (*[pageTokens]float32)(scales[b*pageTokens:]))
		}
	}
	return s.keys
}

// floatValues is like floatKeys, for the first tokens of a slab of values.
func (f *format) floatValues(slab []byte, tokens int, s *scratch) []float32 {
	n := tokens * f.HeadDim
	switch f.Type {
	case kernels.F32:
		return kernels.As[float32](slab)[:n]
	case kernels.F16:
		f.unit.Widen(s.values[:n], slab)
	default:
		f.unit.WidenBlocks(s.values, slab, f.scales(slab, s)[:n/blockValues])
	}
	return s.values[:n]
}
