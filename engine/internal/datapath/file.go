package datapath

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/divkv/divkv/internal/safetensors"
	"github.com/divkv/divkv/kernels"
)

const (
	// format is in a file's metadata. A file has, for each layer N, the F32 tensors layers.N.down,
	// layers.N.up, layers.N.shift and layers.N.gate.
	format   = "divkv-data-path-1"
	maxBytes = 256 << 20
)

// shipped holds adapters, each named for its model's fingerprint.
//
//go:embed shipped
var shipped embed.FS

// Shipped returns the adapter that comes with divkv for a model's fingerprint, or nil.
func Shipped(fingerprint string) (*Adapter, error) {
	data, err := shipped.ReadFile("shipped/" + fingerprint + ".safetensors")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parse(data)
}

// Open reads an adapter's file, of at most 256 MiB.
func Open(path string) (*Adapter, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("data path: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("data path: %w", err)
	case len(data) > maxBytes:
		return nil, fmt.Errorf("data path %s is over the limit of %d MiB", path, maxBytes>>20)
	}
	a, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("data path %s: %w", path, err)
	}
	return a, nil
}

// slot is where a file's tensor belongs.
type slot struct {
	name   string
	shape  []uint64
	values *[]float32
}

func (a *Adapter) slots(dim, heads uint64) (slots []slot) {
	rank := uint64(a.Rank)
	for i := range a.Layers {
		l, prefix := &a.Layers[i], fmt.Sprintf("layers.%d.", i)
		slots = append(slots,
			slot{prefix + "down", []uint64{rank, dim}, &l.Down}, slot{prefix + "up", []uint64{dim, rank}, &l.Up},
			slot{prefix + "shift", []uint64{dim}, &l.Shift}, slot{prefix + "gate", []uint64{heads}, &l.Gate})
	}
	return slots
}

func parse(data []byte) (*Adapter, error) {
	list, err := safetensors.Parse(data)
	if err != nil {
		return nil, err
	}
	metadata, err := safetensors.Metadata(data)
	if err != nil {
		return nil, err
	}
	if metadata["format"] != format {
		return nil, fmt.Errorf("its format is %.40q, and this program reads %q, which divkv fit writes", metadata["format"], format)
	}
	tensors := map[string]safetensors.Tensor{}
	for _, t := range list {
		tensors[t.Name] = t
	}
	down, gate := tensors["layers.0.down"].Shape, tensors["layers.0.gate"].Shape
	if len(down) != 2 || len(gate) != 1 || min(down[0], down[1], gate[0]) == 0 || len(list)%4 != 0 {
		return nil, errors.New("it does not have four tensors for each layer")
	}
	a := &Adapter{Model: metadata["model"], Fingerprint: metadata["fingerprint"], Rank: int(down[0]), Layers: make([]Layer, len(list)/4)}
	for _, s := range a.slots(down[1], gate[0]) {
		t := tensors[s.name]
		if t.Type != kernels.F32 || !slices.Equal(t.Shape, s.shape) {
			return nil, fmt.Errorf("it needs tensor %q, of F32 with shape %v", s.name, s.shape)
		}
		*s.values = make([]float32, len(t.Data)/4)
		t.Type.Decode(*s.values, t.Data)
		if slices.ContainsFunc(*s.values, func(v float32) bool { return v != v || math.IsInf(float64(v), 0) }) {
			return nil, fmt.Errorf("tensor %q holds a number that is not finite", s.name)
		}
	}
	return a, nil
}

// Bytes returns the adapter's file.
func (a *Adapter) Bytes() []byte {
	var tensors []safetensors.Tensor
	for _, s := range a.slots(uint64(len(a.Layers[0].Shift)), uint64(len(a.Layers[0].Gate))) {
		tensors = append(tensors, safetensors.Tensor{Name: s.name, Type: kernels.F32, Shape: s.shape, Data: kernels.Bytes(*s.values)})
	}
	return safetensors.Append(nil, tensors, map[string]string{"format": format, "model": a.Model, "fingerprint": a.Fingerprint})
}

// Digest identifies the adapter.
func (a *Adapter) Digest() string {
	sum := sha256.Sum256(a.Bytes())
	return hex.EncodeToString(sum[:16])
}
