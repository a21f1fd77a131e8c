package kernels

import (
	"fmt"
	"strings"
)

// DType is how a tensor's numbers are stored. The quantised types have GGUF's block layouts.
type DType uint8

// The types. The zero value is no type. Archives and the CUDA source hold these numbers, so a new type goes last.
const (
	F32 DType = iota + 1
	F16
	BF16
	Q8_0
	Q4_0
	Q5_0
	Q5_1
	Q4_K
	Q5_K
	Q6_K
	Q4_1
	Q2_K
	Q3_K
	IQ4_NL
)

var dtypes = [...]struct {
	name          string
	values, bytes int
	decode        func(dst []float32, src []byte)
	encode        func(dst []byte, src []float32)
}{
	F32:    {"f32", 1, 4, decodeF32, encodeF32},
	F16:    {"f16", 1, 2, decodeF16, encodeF16},
	BF16:   {"bf16", 1, 2, decodeBF16, encodeBF16},
	Q8_0:   {"q8_0", 32, 34, decodeQ8_0, encodeQ8_0},
	Q4_0:   {"q4_0", 32, 18, decodeQ4_0, encodeQ4_0},
	Q5_0:   {"q5_0", 32, 22, decodeQ5_0, encodeQ5_0},
	Q5_1:   {"q5_1", 32, 24, decodeQ5_1, encodeQ5_1},
	Q4_K:   {"q4_k", 256, 144, decodeQ4K, encodeQ4K},
	Q5_K:   {"q5_k", 256, 176, decodeQ5K, encodeQ5K},
	Q6_K:   {"q6_k", 256, 210, decodeQ6K, encodeQ6K},
	Q4_1:   {"q4_1", 32, 20, decodeQ4_1, encodeQ4_1},
	Q2_K:   {"q2_k", 256, 84, decodeQ2K, encodeQ2K},
	Q3_K:   {"q3_k", 256, 110, decodeQ3K, encodeQ3K},
	IQ4_NL: {"iq4_nl", 32, 18, decodeIQ4NL, encodeIQ4NL},
}

// DTypes returns every type.
func DTypes() []DType {
	var all []DType
	for t := F32; t.valid(); t++ {
		all = append(all, t)
	}
	return all
}

// ParseDType returns the type with the given name, in either case.
func ParseDType(name string) (DType, error) {
	for _, t := range DTypes() {
		if strings.EqualFold(name, t.String()) {
			return t, nil
		}
	}
	return 0, fmt.Errorf("%q is not a number type", name)
}

func (t DType) valid() bool { return t >= F32 && int(t) < len(dtypes) }

// String returns the type's name, such as "q8_0".
func (t DType) String() string {
	if !t.valid() {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return dtypes[t].name
}

// BlockValues returns how many numbers are stored together: 1 unless the type is quantised.
func (t DType) BlockValues() int { return dtypes[t].values }

// Size returns the bytes that hold n numbers, where n is a multiple of BlockValues.
func (t DType) Size(n int) int { return n / dtypes[t].values * dtypes[t].bytes }

// Decode fills dst, a whole number of blocks, from the start of src.
func (t DType) Decode(dst []float32, src []byte) {
	d := &dtypes[t]
	if d.values == 1 {
		d.decode(dst, src[:len(dst)*d.bytes])
		return
	}
	for ; len(dst) > 0; dst, src = dst[d.values:], src[d.bytes:] {
		d.decode(dst[:d.values], src[:d.bytes])
	}
}

// Encode stores src, a whole number of blocks, at the start of dst. The float types round to
// nearest even. Q8_0, Q4_0, Q4_1, Q5_0 and Q5_1 give the bytes of llama.cpp's reference quantiser.
// The others take each block's plain range and do not search for better scales as llama.cpp does.
func (t DType) Encode(dst []byte, src []float32) {
	d := &dtypes[t]
	if d.values == 1 {
		d.encode(dst[:len(src)*d.bytes], src)
		return
	}
	for ; len(src) > 0; dst, src = dst[d.bytes:], src[d.values:] {
		d.encode(dst[:d.bytes], src[:d.values])
	}
}
