package models

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/divkv/divkv/models/internal/gguf"
)

// splitName matches a part of a GGUF model in several files, as llama-gguf-split names them. It gives
// the model's name, the count of parts and the extension.
var splitName = regexp.MustCompile(`^(.*)-\d{5}-of-(00\d{3})((?i)\.gguf)$`)

// splitParts returns the names of all the parts of the model that a file is part of, or nil.
func splitParts(name string) []string {
	match := splitName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	count, _ := strconv.Atoi(match[2]) // it is digits
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf("%s-%05d-of-%s%s", match[1], i+1, match[2], match[3])
	}
	return parts
}

// mapGGUF maps a GGUF model, given its one file or any of its parts, and returns its settings.
func (c *Checkpoint) mapGGUF() (*metadata, error) {
	paths := splitParts(c.name)
	if len(paths) == 0 {
		paths = []string{c.name}
	}
	var first *metadata
	for i, path := range paths {
		m, err := c.addGGUF(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is in %d files, and %s is not beside it; download them all", c.name, len(paths), filepath.Base(path))
		} else if err != nil {
			return nil, err
		}
		// llama-gguf-split --merge leaves a count of 0.
		number, count := setting(m, "split.no", int64(0)), max(setting(m, "split.count", int64(1)), 1)
		if number != int64(i) || count != int64(len(paths)) {
			return nil, fmt.Errorf("%s is part %d of %d of a model, which its name does not say; name the parts as llama-gguf-split did",
				path, number+1, count)
		}
		if i == 0 {
			first = m
		}
	}
	if want := setting(first, "split.tensors.count", int64(len(c.tensors))); len(paths) > 1 && want != int64(len(c.tensors)) {
		return nil, fmt.Errorf("%s: its parts hold %d tensors of %d; download them again", c.name, len(c.tensors), want)
	}
	return first, nil
}

// addGGUF maps one file, and takes its tensors.
func (c *Checkpoint) addGGUF(path string) (*metadata, error) {
	f, err := c.mapFile(path)
	if err != nil {
		return nil, err
	}
	var file *gguf.File
	if err := f.Guard(func() (err error) {
		file, err = gguf.Parse(f.Data)
		if errors.Is(err, gguf.ErrFormat) {
			return fmt.Errorf("%s: %w; give one, or a checkpoint folder", path, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w; download it again", path, err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	f.Release(f.Data)
	for _, t := range file.Tensors {
		if c.tensors[t.Name] != nil {
			return nil, fmt.Errorf("%s: tensor %.80q is in two parts; download them again", c.name, t.Name)
		}
		c.tensors[t.Name] = &tensor{dtype: t.Type, typeName: t.TypeName, shape: t.Shape, data: t.Data, file: f}
	}
	return &metadata{values: file.Metadata}, nil
}
