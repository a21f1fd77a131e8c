package models

import "fmt"

func (c *Checkpoint) openGGUF() error { return c.readGGUF(c.readGGUFConfig, c.readGGUFTokenizer) }

func (c *Checkpoint) readGGUF(steps ...func(*metadata) error) error {
	m, err := c.mapGGUF()
	if err != nil {
		return err
	}
	for _, read := range steps {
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
