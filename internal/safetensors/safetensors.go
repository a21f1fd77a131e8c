// Package safetensors finds the tensors in a safetensors file. It knows nothing of models.
package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/divkv/divkv/kernels"
)

// maxHeaderBytes bounds the header. A model of a thousand tensors has about 100 KiB.
const maxHeaderBytes = 16 << 20

// Tensor is one entry of a file.
type Tensor struct {
	Name     string
	Type     kernels.DType // 0 if the kernels have no such type
	TypeName string
	Shape    []uint64 // outermost first
	Data     []byte   // part of the file
}

var types = map[string]kernels.DType{"F32": kernels.F32, "F16": kernels.F16, "BF16": kernels.BF16}

type entry struct {
	name    string
	Type    string   `json:"dtype"`
	Shape   []uint64 `json:"shape"`
	Offsets []uint64 `json:"data_offsets"`
}

// Parse returns the tensors of a file in the order of their data, of which it reads none.
func Parse(file []byte) ([]Tensor, error) {
	if len(file) < 9 || file[8] != '{' {
		return nil, errors.New("it does not start with a safetensors header")
	}
	size, rest := binary.LittleEndian.Uint64(file), file[8:]
	if size > maxHeaderBytes {
		return nil, fmt.Errorf("its header claims %d bytes, and the limit is %d MiB", size, maxHeaderBytes>>20)
	}
	if size > uint64(len(rest)) {
		return nil, errors.New("it is truncated inside its header")
	}
	entries, err := parseHeader(rest[:size])
	if err != nil {
		return nil, err
	}

	// The format has tensors cover the data exactly, with no gap or overlap.
	data, end := rest[size:], uint64(0)
	for _, e := range entries {
		if e.Offsets[0] != end {
			return nil, fmt.Errorf("tensor %.80q does not start where the one before it ends", e.name)
		}
		end = e.Offsets[1]
	}
	if have := uint64(len(data)); end > have {
		return nil, fmt.Errorf("it is truncated: its tensors take %d bytes and it has %d", end, have)
	} else if end < have {
		return nil, fmt.Errorf("it has %d bytes after its last tensor", have-end)
	}

	tensors := make([]Tensor, len(entries))
	for i, e := range entries {
		t := Tensor{Name: e.name, Type: types[e.Type], TypeName: e.Type, Shape: e.Shape, Data: data[e.Offsets[0]:e.Offsets[1]:e.Offsets[1]]}
		if t.Type != 0 && !t.filled() {
			return nil, fmt.Errorf("tensor %.80q has %d bytes, which disagrees with its shape", t.Name, len(t.Data))
		}
		tensors[i] = t
	}
	return tensors, nil
}

func parseHeader(header []byte) ([]entry, error) {
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(header, &raw); err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	delete(raw, "__metadata__")
	var entries []entry
	for name, text := range raw {
		e := entry{name: name}
		if err := json.Unmarshal(text, &e); err != nil || len(e.Offsets) != 2 || e.Offsets[0] > e.Offsets[1] {
			return nil, fmt.Errorf("the header's entry for tensor %.80q is damaged", name)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(slices.Compare(a.Offsets, b.Offsets), cmp.Compare(a.name, b.name))
	})
	return entries, nil
}

// filled reports whether Data has the size that Shape asks for.
func (t Tensor) filled() bool {
	size := uint64(t.Type.Size(1))
	for _, n := range t.Shape {
		var over uint64
		if over, size = bits.Mul64(size, n); over != 0 {
			return false
		}
	}
	return size == uint64(len(t.Data))
}
