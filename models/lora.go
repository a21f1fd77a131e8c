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
)

// MergeLoRA adds an adapter that PEFT saved in a folder to the weights that Load will give, and to
// the hash. If a tokenizer or a chat template was saved with it, it takes the model's place. Call it
// before any other method. After an error, the checkpoint can only be closed.
func (c *Checkpoint) MergeLoRA(dir string) error {
	if c.Synthetic() {
		return fmt.Errorf("%s has random weights, which no LoRA was trained on", c.name)
	}
	adapter := newCheckpoint(dir)
	settings, err := adapter.openLoRA()
	c.files = append(c.files, adapter.files...)
	if err != nil {
		return err
	}
	m := &merge{base: c, settings: settings, keys: c.keysByBareName()}
	if err := m.add(adapter.tensors); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return c.adoptChat(adapter)
}

// LoRABase returns the model that the adapter in a folder says it was trained on, or "".
func LoRABase(dir string) (string, error) {
	settings, err := newCheckpoint(dir).readLoRASettings()
	if err != nil {
		return "", err
	}
	if settings.Base != "" && settings.Revision != "" {
		return settings.Base + "@" + settings.Revision, nil
	}
	return settings.Base, nil
}

func (c *Checkpoint) readLoRASettings() (*loraSettings, error) {
	entries, err := os.ReadDir(c.name)
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder of a LoRA that PEFT saved", err)
	}
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	settings, err := surveyLoRA(files, c.readFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return settings, nil
}

func (c *Checkpoint) openLoRA() (*loraSettings, error) {
	settings, err := c.readLoRASettings()
	if err != nil {
		return nil, err
	}
	return settings, c.addShard(filepath.Join(c.name, loraWeightsFile))
}

// adoptChat takes the tokenizer and the template that an adapter was trained with, where it has them.
func (c *Checkpoint) adoptChat(adapter *Checkpoint) error {
	adapter.config = c.config
	if err := adapter.readTokenizerConfig(); err != nil {
		return fmt.Errorf("%s: %w", adapter.name, err)
	}
	if adapter.template.Source != "" {
		c.template = adapter.template
	}
	if _, err := os.Stat(filepath.Join(adapter.name, tokenizerFile)); !errors.Is(err, fs.ErrNotExist) {
		c.setTokenizer(adapter.readTokenizer)
	}
	return nil
}

// keysByBareName returns the key of each tensor under the names that transformers may give it.
func (c *Checkpoint) keysByBareName() map[string]string {
	keys := map[string]string{}
	for key := range c.tensors {
		// One architecture of GGUF's can stand for several of transformers'.
		for _, f := range families {
			if f.name == c.config.family.name {
				keys[bareName(f.spelled(key))] = key
			}
		}
	}
	keys[transformersHead] = c.spell(headName)
	return keys
}

// bareName drops the parts of a tensor's name that depend on the class that holds the network.
func bareName(name string) string {
	for {
		first, rest, _ := strings.Cut(name, ".")
		if !slices.Contains([]string{"base_model", "model", "transformer", "language_model"}, first) {
			return name
		}
		name = rest
	}
}

// merge is the work of fitting an adapter's tensors to a model's.
type merge struct {
	base     *Checkpoint
	settings *loraSettings
	keys     map[string]string
}

func (m *merge) add(tensors map[string]*tensor) error {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		if adopt := m.base.config.family.adopt; adopt == nil || adopt(name, tensors[name]) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return errors.New("it has no tensor of a language model; save it again")
	}
	modules := map[string]map[string]*tensor{}
	for _, name := range names {
		t := tensors[name]
		if t.dtype == 0 {
			return fmt.Errorf("tensor %.120q has type %.16q, which is not supported; save it as float32 or bfloat16", name, t.typeName)
		}
		module, part, isFactor := strings.Cut(name, ".lora_")
		if !isFactor {
			if err := m.replace(name, t); err != nil {
				return err
			}
			continue
		}
		if modules[module] == nil {
			modules[module] = map[string]*tensor{}
		}
		modules[module][strings.TrimSuffix(part, ".weight")] = t
	}
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		if err := m.attach(module, modules[module]); err != nil {
			return err
		}
	}
	return nil
}

// replace puts a tensor that was trained whole, such as a norm or a bias, in the place of the model's.
func (m *merge) replace(name string, t *tensor) error {
	// A base layer's weight is the one that the head may share; any other is a copy of its own.
	module, part, shared := strings.Cut(name, ".base_layer.")
	if shared {
		name = module + "." + part
	}
	key, err := m.key(name, !shared)
	if err != nil {
		return err
	}
	if old := m.base.tensors[key]; !slices.Equal(old.shape, t.shape) && !slices.Equal(old.matrixShape(), t.matrixShape()) {
		return m.misfit(name, t.matrixShape(), old.matrixShape())
	}
	m.base.tensors[key] = t
	return nil
}

// attach gives a matrix of the model the factors that the adapter has for it.
func (m *merge) attach(module string, parts map[string]*tensor) error {
	d, err := newDelta(parts)
	if err != nil {
		return fmt.Errorf("module %.120q %w", module, err)
	}
	d.scale = m.settings.scale(strings.TrimPrefix(module, "base_model.model."), d.rank())
	m.base.merged = fmt.Appendln(m.base.merged, module, d.scale)

	key, err := m.key(module+".weight", true)
	if err != nil {
		return err
	}
	t, shape := m.base.tensors[key], d.shape()
	gate := m.base.tensors[strings.Replace(key, ".ffn_up.", ".ffn_gate.", 1)]
	switch want := t.matrixShape(); {
	case slices.Equal(want, shape):
		t.delta = d
	// GGUF keeps apart the two halves of a matrix that transformers has as one.
	case gate != nil && gate != t && slices.Equal([]uint64{2 * want[0], want[1]}, shape):
		gate.delta, t.delta = d, d.from(int(want[0]))
	default:
		return m.misfit(module, shape, want)
	}
	return nil
}

// key finds a tensor of the model. With alone, a change to it must leave every other as it is.
func (m *merge) key(name string, alone bool) (string, error) {
	c := m.base
	key, table, head := m.keys[bareName(name)], c.spell(tableName), c.spell(headName)
	if key == head || key == table && alone {
		if c.tensors[head] == nil {
			c.tensors[head] = new(*c.tensors[table])
		}
		c.config.tied = false
	}
	if key == "" {
		return "", fmt.Errorf("%.120q has no place in %s; %s", name, c.name, m.wayOut())
	}
	return key, nil
}

func (m *merge) misfit(name string, has, needs []uint64) error {
	way := m.wayOut()
	byToken := slices.Contains([]string{m.base.spell(tableName), m.base.spell(headName)}, m.keys[bareName(name)])
	if byToken && len(has) == 2 && has[1] == needs[1] {
		way = "it changes the vocabulary, so " + mergeWithPEFT
	}
	return fmt.Errorf("%.120q has shape %v, and that of %s has %v; %s", name, has[:min(len(has), 8)], m.base.name, needs, way)
}

func (m *merge) wayOut() string {
	if m.settings.Base == "" {
		return "give the model that it was trained on"
	}
	return fmt.Sprintf("it was trained on %.200q", m.settings.Base)
}
