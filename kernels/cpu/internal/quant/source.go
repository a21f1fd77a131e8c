package quant

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// Source is a tensor that becomes a weight, perhaps of another type and with its rows reordered.
type Source struct {
	kernels.Tensor
	As kernels.DType
	// Order, unless nil, returns the tensor's row that is the weight's row i.
	Order func(i int) int
}

// stage is one worker's room for the rows of a panel on their way from a Source.
type stage struct {
	rows   []byte
	values []float32
	group  group
	panel  []byte // before it is split
}

// read returns count rows of the weight, from first on, as a file of type s.As would have them.
func (s *Source) read(unit vector.Unit, room *stage, first, count int) []byte {
	size := s.As.Size(s.Cols)
	if s.Order == nil && s.Type == s.As {
		return s.Data[first*size:][:count*size]
	}
	if len(room.rows) < count*size {
		room.rows = make([]byte, count*size)
	}
	if len(room.values) < s.Cols {
		room.values = make([]float32, s.Cols)
	}
	for i := range count {
		row := first + i
		if s.Order != nil {
			row = s.Order(row)
		}
		s.convert(unit, room.rows[i*size:][:size], s.Row(row), room.values[:s.Cols])
	}
	return room.rows
}

// convert gives the bytes that Tensor.Convert does.
func (s *Source) convert(unit vector.Unit, dst, src []byte, values []float32) {
	switch s.Type {
	case s.As:
		copy(dst, src)
		return
	case kernels.F16:
		unit.Widen(values, src)
	case kernels.BF16:
		widenBF16(values, src)
	default:
		s.Type.Decode(values, src)
	}
	if s.As == kernels.Q8_0 {
		unit.EncodeQ8(dst, values)
	} else {
		s.As.Encode(dst, values)
	}
}

// widenBF16 fills dst, a whole number of blocks, two values at a time.
func widenBF16(dst []float32, src []byte) {
	for out := kernels.As[uint32](kernels.Bytes(dst)); len(out) >= 8 && len(src) >= 16; out, src = out[8:], src[16:] {
		a, b, c, d := le.Uint32(src), le.Uint32(src[4:]), le.Uint32(src[8:]), le.Uint32(src[12:])
		out[0], out[1], out[2], out[3] = a<<16, a&^0xffff, b<<16, b&^0xffff
		out[4], out[5], out[6], out[7] = c<<16, c&^0xffff, d<<16, d&^0xffff
	}
}
