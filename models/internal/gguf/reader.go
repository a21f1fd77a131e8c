package gguf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The codes of metadata types.
const (
	codeUint8 = iota
	codeInt8
	codeUint16
	codeInt16
	codeUint32
	codeInt32
	codeFloat32
	codeBool
	codeString
	codeArray
	codeUint64
	codeInt64
	codeFloat64
)

var le = binary.LittleEndian

// reader reads a header. After its first error it reads zeros.
type reader struct {
	file []byte
	at   int
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// take returns the next n bytes, or none after an error.
func (r *reader) take(n uint64) []byte {
	switch {
	case r.err != nil:
	case n > uint64(len(r.file)-r.at):
		r.err = errors.New("it is truncated inside its header")
	case n > uint64(maxHeaderBytes-r.at):
		r.fail("its header is over the limit of %d MiB", maxHeaderBytes>>20)
	default:
		r.at += int(n)
		return r.file[r.at-int(n) : r.at]
	}
	return nil
}

func (r *reader) unsigned(size uint64) uint64 {
	var b [8]byte
	copy(b[:], r.take(size))
	return le.Uint64(b[:])
}

func (r *reader) count(size, limit uint64, what string) int {
	n := r.unsigned(size)
	if n > limit {
		r.fail("it claims %d %s, and the limit is %d", n, what, limit)
		return 0
	}
	return int(n)
}

func (r *reader) text() []byte { return r.take(r.unsigned(8)) }

func (r *reader) value(code uint64, depth int) any {
	switch code {
	case codeUint8:
		return int64(r.unsigned(1))
	case codeInt8:
		return int64(int8(r.unsigned(1)))
	case codeUint16:
		return int64(r.unsigned(2))
	case codeInt16:
		return int64(int16(r.unsigned(2)))
	case codeUint32:
		return int64(r.unsigned(4))
	case codeInt32:
		return int64(int32(r.unsigned(4)))
	case codeUint64:
		return int64(min(r.unsigned(8), math.MaxInt64))
	case codeInt64:
		return int64(r.unsigned(8))
	case codeFloat32:
		return float64(math.Float32frombits(uint32(r.unsigned(4))))
	case codeFloat64:
		return math.Float64frombits(r.unsigned(8))
	case codeBool:
		return r.unsigned(1) != 0
	case codeString:
		return string(r.text())
	case codeArray:
		return r.array(depth + 1)
	}
	r.fail("its header has a value of unknown type %d", code)
	return nil
}

func (r *reader) array(depth int) any {
	if depth > maxDepth {
		r.fail("its arrays nest more than %d deep", maxDepth)
	}
	code, n := r.unsigned(4), r.count(8, maxElements, "elements in an array")
	switch code {
	case codeString:
		return r.strings(n)
	case codeInt32, codeUint32:
		data := r.take(4 * uint64(n))
		values := make([]int32, len(data)/4)
		for i := range values {
			values[i] = int32(le.Uint32(data[4*i:]))
		}
		return values
	case codeFloat32:
		data := r.take(4 * uint64(n))
		values := make([]float32, len(data)/4)
		for i := range values {
			values[i] = math.Float32frombits(le.Uint32(data[4*i:]))
		}
		return values
	case codeBool:
		data := r.take(uint64(n))
		values := make([]bool, len(data))
		for i, b := range data {
			values[i] = b != 0
		}
		return values
	}
	for i := 0; i < n && r.err == nil; i++ {
		r.value(code, depth)
	}
	return otherArray{}
}

// otherArray stands for an array that no supported model needs.
type otherArray struct{}

// strings walks the array before it allocates, and then cuts all its strings from one copy.
func (r *reader) strings(n int) []string {
	start := r.at
	for i := 0; i < n && r.err == nil; i++ {
		r.text()
	}
	if r.err != nil {
		return nil
	}
	all, values := string(r.file[start:r.at]), make([]string, n)
	again := reader{file: []byte(all)}
	for i := range values {
		size := len(again.text())
		values[i] = all[again.at-size : again.at]
	}
	return values
}
