package models

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/safetensors"
	"github.com/divkv/divkv/models/internal/mapped"
)

// The files of a Hugging Face checkpoint.
const (
	configFile          = "config.json"
	generationFile      = "generation_config.json"
	tokenizerFile       = "tokenizer.json"
	tokenizerConfigFile = "tokenizer_config.json"
	templateFile        = "chat_template.jinja"
	weightsFile         = "model.safetensors"
	indexFile           = "model.safetensors.index.json"
)

// maxSettingsBytes bounds every file but the weights. The largest tokenizer.json in use has 33 MB.
const maxSettingsBytes = 64 << 20

func (c *Checkpoint) openFolder() error {
	entries, err := os.ReadDir(c.name)
	if err != nil {
		return err
	}
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	if gguf := ggufFiles(files); len(gguf) > 0 && !slices.Contains(files, configFile) {
		return fmt.Errorf("%s has no %s; give the path of a GGUF file, such as %s", c.name, configFile, filepath.Join(c.name, gguf[0]))
	}
	found, err := survey(files, c.readFile)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	c.config, c.stop = found.config, found.stop
	if err := c.readChatSettings(); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	for _, shard := range found.shards {
		if err := c.addShard(filepath.Join(c.name, shard)); err != nil {
			return err
		}
	}
	c.adoptNames()
	c.setTokenizer(c.readTokenizer)
	return nil
}

// contents is what a folder or repository holds, as far as its small files tell.
type contents struct {
	config Config
	stop   []int32
	index  bool
	shards []string
}

func survey(files []string, read func(name string) ([]byte, error)) (found contents, err error) {
	if isLoRA(files) {
		return found, errors.New("it is a LoRA, not a whole model; give it with --lora")
	}
	if !slices.Contains(files, configFile) {
		return found, fmt.Errorf("it has no %s, so it is not a checkpoint that transformers wrote", configFile)
	}
	data, err := read(configFile)
	if err != nil {
		return found, err
	}
	if found.config, found.stop, err = parseConfig(data); err != nil {
		return found, fmt.Errorf("%s: %w", configFile, err)
	}
	return found.withWeights(files, read)
}

// withWeights adds the files that hold the tensors.
func (found contents) withWeights(files []string, read func(name string) ([]byte, error)) (contents, error) {
	if slices.Contains(files, weightsFile) {
		found.shards = []string{weightsFile}
		return found, nil
	}
	if !slices.Contains(files, indexFile) {
		return found, fmt.Errorf("it has neither %s nor %s; download the weights, or save them as safetensors", weightsFile, indexFile)
	}
	data, err := read(indexFile)
	if err != nil {
		return found, err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := parseJSON(data, &index); err != nil {
		return found, fmt.Errorf("%s: %w", indexFile, err)
	}
	found.index, found.shards = true, slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	if len(found.shards) == 0 {
		return found, fmt.Errorf("%s names no tensors; download it again", indexFile)
	}
	present := slices.Sorted(slices.Values(files))
	for _, shard := range found.shards {
		if _, ok := slices.BinarySearch(present, shard); !ok || strings.ContainsAny(shard, `/\`) {
			return found, fmt.Errorf("%s names %.80q, which is not beside it; download the model again", indexFile, shard)
		}
	}
	return found, nil
}

func (c *Checkpoint) readFile(name string) ([]byte, error) {
	path := filepath.Join(c.name, name)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxSettingsBytes:
		return nil, fmt.Errorf("%s has %d bytes, and the limit is %d MiB", name, info.Size(), maxSettingsBytes>>20)
	}
	data, err := os.ReadFile(path)
	if mapped.IsLFSPointer(data) {
		return nil, fmt.Errorf("%s is a Git LFS pointer; run git lfs pull", name)
	}
	return data, err
}

func (c *Checkpoint) readOptionalJSON(name string, into any) error {
	data, err := c.readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := parseJSON(data, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (c *Checkpoint) addShard(path string) error {
	f, err := c.mapFile(path)
	if err != nil {
		return err
	}
	return f.Guard(func() error {
		tensors, err := safetensors.Parse(f.Data)
		if err != nil {
			return fmt.Errorf("%s: %w; download it again", path, err)
		}
		for _, t := range tensors {
			if c.tensors[t.Name] != nil {
				return fmt.Errorf("%s: tensor %.80q is in two shards; download the model again", c.name, t.Name)
			}
			c.tensors[t.Name] = &tensor{dtype: t.Type, typeName: t.TypeName, shape: t.Shape, data: t.Data, file: f}
		}
		return nil
	})
}
