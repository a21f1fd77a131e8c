// Package gguf reads the metadata of a GGUF file and finds its tensors. It knows nothing of models.
package gguf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/divkv/divkv/kernels"
)

// Limits on a header. One with a vocabulary of 262,000 tokens takes about 16 MiB.
const (
	maxHeaderBytes = 64 << 20
	maxEntries     = 1 << 16 // of metadata, and of tensors
	maxElements    = 1 << 22
	maxDepth       = 4
	maxDimensions  = 4
)

// File is a GGUF file's contents.
type File struct {
	// Metadata holds int64, float64, bool, string, []string, []int32, []float32 and []bool values, and a
	// placeholder for any other array. None of them points into the file.
	Metadata map[string]any
	Tensors  []Tensor // in the order of their data
}

// Tensor is one entry of a file.
type Tensor struct {
	Name     string
	Type     kernels.DType // 0 if the kernels have no such type, and then Data is nil
	TypeName string
	Shape    []uint64 // outermost first, which is the reverse of the file's order
	Data     []byte   // part of the file

	offset uint64
}

// typeNames is ggml's enumeration of types.
var typeNames = map[uint64]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS",
	24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16",
	34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0", 43: "F8_E4M3",
}

// ErrFormat is what Parse wraps for a file that is whole, but not of a kind that it reads.
var ErrFormat = errors.New("not a little-endian GGUF file of version 2 or 3")

// Parse reads a file's header, and none of its tensors' data.
func Parse(file []byte) (*File, error) {
	if !bytes.HasPrefix(file, []byte("GGUF")) {
		return nil, ErrFormat
	}
	r := &reader{file: file, at: 4}
	if version := r.unsigned(4); r.err == nil && version != 2 && version != 3 {
		if version&0xffff == 0 {
			return nil, fmt.Errorf("it is big-endian, %w", ErrFormat)
		}
		return nil, fmt.Errorf("it has version %d, so is %w", version, ErrFormat)
	}
	tensors, keys := r.count(8, maxEntries, "tensors"), r.count(8, maxEntries, "settings")

	f := &File{Metadata: map[string]any{}}
	for i := 0; i < keys && r.err == nil; i++ {
		key := string(r.text())
		if _, twice := f.Metadata[key]; twice {
			r.fail("it has the setting %.80q twice", key)
		}
		f.Metadata[key] = r.value(r.unsigned(4), 0)
	}
	names := map[string]bool{}
	for i := 0; i < tensors && r.err == nil; i++ {
		t := r.tensor()
		if names[t.Name] {
			r.fail("it has tensor %.80q twice", t.Name)
		}
		names[t.Name], f.Tensors = true, append(f.Tensors, t)
	}
	if r.err != nil {
		return nil, r.err
	}

	alignment := int64(32)
	if value, ok := f.Metadata["general.alignment"]; ok {
		if alignment, _ = value.(int64); alignment < 1 || alignment > maxHeaderBytes || alignment&(alignment-1) != 0 {
			return nil, errors.New("its general.alignment is not a power of two within the header's limit")
		}
	}
	start := (r.at + int(alignment) - 1) &^ (int(alignment) - 1)
	if err := f.place(file[min(start, len(file)):], uint64(alignment)); err != nil {
		return nil, err
	}
	return f, nil
}

func (r *reader) tensor() Tensor {
	t := Tensor{Name: string(r.text())}
	t.Shape = make([]uint64, r.count(4, maxDimensions, "dimensions for a tensor"))
	for i := range slices.Backward(t.Shape) {
		t.Shape[i] = r.unsigned(8)
	}
	if len(t.Shape) == 0 {
		r.fail("tensor %.80q has no dimensions", t.Name)
	}
	code := r.unsigned(4)
	t.TypeName = cmp.Or(typeNames[code], fmt.Sprint("number ", code))
	if dtype, err := kernels.ParseDType(t.TypeName); err == nil {
		t.Type = dtype
	}
	t.offset = r.unsigned(8)
	return t
}

// place gives each tensor its part of the data. They may not overlap, so that a small file cannot
// stand for a large model.
func (f *File) place(data []byte, alignment uint64) error {
	slices.SortStableFunc(f.Tensors, func(a, b Tensor) int { return cmp.Compare(a.offset, b.offset) })
	var end uint64
	for i := range f.Tensors {
		t := &f.Tensors[i]
		if t.Type == 0 {
			continue
		}
		size, ok := t.size()
		switch have := uint64(len(data)); {
		case !ok:
			return fmt.Errorf("tensor %.80q cannot have shape %v in %s", t.Name, t.Shape, t.TypeName)
		case t.offset < end || t.offset%alignment != 0:
			return fmt.Errorf("tensor %.80q is misaligned or overlaps another", t.Name)
		case t.offset > have || size > have-t.offset:
			return fmt.Errorf("it is truncated: tensor %.80q goes past its end", t.Name)
		}
		end = t.offset + size
		t.Data = data[t.offset:end:end]
	}
	return nil
}

// size returns the tensor's bytes, if its rows are whole blocks and the count does not overflow.
func (t *Tensor) size() (size uint64, ok bool) {
	block, last := t.Type.BlockValues(), len(t.Shape)-1
	over, size := bits.Mul64(t.Shape[last]/uint64(block), uint64(t.Type.Size(block)))
	for _, n := range t.Shape[:last] {
		var high uint64
		high, size = bits.Mul64(size, n)
		over |= high
	}
	return size, over == 0 && t.Shape[last]%uint64(block) == 0
}
