package kvcache

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/divkv/divkv/kernels"
)

// Key names the KV of a span by all that it depends on.
type Key [sha256.Size]byte

// Recipe is what a span's KV depends on, beyond the cache's own back end and types.
type Recipe struct {
	Tenant   string
	Model    string // the weights, and the type that they are computed in
	DataPath string // a digest of the adapter that edits it, if one does
	Frame    []int32
	Seen     []Key // the earlier spans that it is encoded after, in order
	Origin   int   // its position, if the model's positions are absolute
	Tokens   []int32
}

// Key returns the key of a recipe. No other function makes one.
func (c *Cache) Key(r Recipe) Key {
	var data []byte
	field := func(b []byte) { data = append(binary.AppendUvarint(data, uint64(len(b))), b...) }
	field([]byte(c.backend.Info().Arithmetic))
	field([]byte{byte(c.L2.memory.Layout.Type), byte(c.L3.memory.Layout.Type)})
	field([]byte(r.Tenant))
	field([]byte(r.Model))
	field([]byte(r.DataPath))
	field(kernels.Bytes(r.Frame))
	field(binary.AppendUvarint(nil, uint64(r.Origin)))
	field(kernels.Bytes(r.Tokens))
	for _, seen := range r.Seen {
		field(seen[:])
	}
	return sha256.Sum256(data)
}
