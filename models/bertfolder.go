package models

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/divkv/divkv/models/internal/wordpiece"
)

const (
	bertClass = "BertForSequenceClassification"
	// maxBERTWindow bounds the rows of a step, and so the memory that a small file can ask for.
	maxBERTWindow = 1 << 13
)

// BERTFiles chooses which files of a Hub repository LoadBERT needs, and refuses an unsupported
// model from its settings alone.
func BERTFiles(files []string, read func(name string) ([]byte, error)) ([]string, error) {
	found, _, err := surveyBERT(files, read)
	if err != nil {
		return nil, err
	}
	chosen := []string{configFile, tokenizerFile}
	if found.index {
		chosen = append(chosen, indexFile)
	}
	return append(chosen, found.shards...), nil
}

func surveyBERT(files []string, read func(name string) ([]byte, error)) (found contents, types int, err error) {
	if !slices.Contains(files, configFile) {
		return found, 0, fmt.Errorf("it has no %s, so it is not a checkpoint that transformers wrote", configFile)
	}
	data, err := read(configFile)
	if err != nil {
		return found, 0, err
	}
	if found.config, types, err = parseBERTConfig(data); err != nil {
		return found, 0, fmt.Errorf("%s: %w", configFile, err)
	}
	if !slices.Contains(files, tokenizerFile) {
		return found, 0, errNoTokenizer
	}
	found, err = found.withWeights(files, read)
	return found, types, err
}

// parseBERTConfig returns what config.json says, and the number of token types.
func parseBERTConfig(data []byte) (c Config, types int, err error) {
	var kind struct {
		Family  string   `json:"model_type"`
		Classes []string `json:"architectures"`
	}
	if err := parseJSON(data, &kind); err != nil {
		return c, 0, err
	}
	const wanted = "is not a BERT cross-encoder; use a " + bertClass + " with one label"
	if kind.Family != "bert" {
		return c, 0, fmt.Errorf("architecture %.64q "+wanted, kind.Family)
	}
	if len(kind.Classes) > 0 && !slices.Contains(kind.Classes, bertClass) {
		return c, 0, fmt.Errorf("architecture %.64q "+wanted, kind.Classes[0])
	}

	var values object
	if err := parseJSON(data, &values); err != nil {
		return c, 0, err
	}
	s := newSettings(values, "")
	c = Config{Family: kind.Family, AbsolutePositions: true}
	c.readSizesJSON(s)
	c.epsilon, types = float32(s.number("layer_norm_eps", 1e-12)), cmp.Or(s.size("type_vocab_size"), 2)
	if labels := len(s.object("id2label").values); labels > 1 {
		s.fail(fmt.Errorf("a classifier with %d labels "+wanted, labels))
	}
	if s.value("quantization_config") != nil {
		s.refuse("quantization_config")
	}
	s.forbid("is_decoder")
	requireActivation(s, "hidden_act", "gelu")
	switch positions := s.text("position_embedding_type", "absolute"); {
	case positions != "absolute":
		s.refuse("position_embedding_type %.64q", positions)
	case types < 2 || types > 1<<10:
		s.fail(fmt.Errorf("type_vocab_size is %d, and must be from 2 to 1024", types))
	case c.Window < 8 || c.Window > maxBERTWindow:
		s.fail(fmt.Errorf("the window is %d, and must be from 8 to %d", c.Window, maxBERTWindow))
	}
	s.fail(c.complete())
	return c, types, *s.err
}

// open reads the settings and the tokenizer, and maps the weights, which keep transformers' names.
func (m *BERT) open() error {
	c := m.checkpoint
	entries, err := os.ReadDir(c.name)
	if err != nil {
		return fmt.Errorf("%w; give the folder of a cross-encoder", err)
	}
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	found, types, err := surveyBERT(files, c.readFile)
	if err == nil {
		c.config, m.types = found.config, types
		err = m.readTokenizer()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	for _, shard := range found.shards {
		if err := c.addShard(filepath.Join(c.name, shard)); err != nil {
			return err
		}
	}
	delete(c.tensors, "bert.embeddings.position_ids") // older versions of transformers saved 0, 1, 2 and so on
	return nil
}

func (m *BERT) readTokenizer() error {
	data, err := m.checkpoint.readFile(tokenizerFile)
	if err != nil {
		return err
	}
	if m.tokenizer, err = wordpiece.New(data); err != nil {
		return err
	}
	if m.tokenizer.Size() > m.checkpoint.config.Vocabulary {
		return errors.New("the tokenizer has more tokens than the model; use the tokenizer that it was published with")
	}
	return nil
}
