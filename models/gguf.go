package models

import (
	"errors"
	"fmt"

	"github.com/divkv/divkv/models/internal/gguf"
)

func (c *Checkpoint) openGGUF() error {
	f, err := c.mapFile(c.name)
	if err != nil {
		return err
	}
	var file *gguf.File
	if err := f.Guard(func() (err error) {
		file, err = gguf.Parse(f.Data)
		if errors.Is(err, gguf.ErrFormat) {
			return fmt.Errorf("%s: %w; give one, or a checkpoint folder", c.name, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w; download it again", c.name, err)
		}
		return nil
	}); err != nil {
		return err
	}
	f.Release(f.Data)
	for _, t := range file.Tensors {
		c.tensors[t.Name] = &tensor{dtype: t.Type, typeName: t.TypeName, shape: t.Shape, data: t.Data, file: f}
	}

	m := &metadata{values: file.Metadata}
	if setting(m, "split.count", int64(1)) > 1 {
		return fmt.Errorf("%s: %w", c.name, errSplit)
	}
	for _, read := range []func(*metadata) error{c.readGGUFConfig, c.readGGUFTokenizer} {
		err := read(m)
		if m.err != nil {
			err = m.err
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// metadata is a GGUF file's settings, and the first that had the wrong type.
type metadata struct {
	values map[string]any
	err    error
}

func setting[T any](m *metadata, key string, absent T) T {
	value, ok := m.values[key]
	if !ok {
		return absent
	}
	typed, ok := value.(T)
	if !ok && m.err == nil {
		m.err = unsupported("the type of value in %s", key)
	}
	return typed
}
