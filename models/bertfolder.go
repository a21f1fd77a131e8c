package models

import (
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

	j := struct {
		configJSON
		NormEpsilon float32           `json:"layer_norm_eps"`
		Types       int               `json:"type_vocab_size"`
		Positions   string            `json:"position_embedding_type"`
		Decoder     bool              `json:"is_decoder"`
		Labels      map[string]string `json:"id2label"`
	}{configJSON: configJSON{Activation: "gelu"}, NormEpsilon: 1e-12, Types: 2, Positions: "absolute"}
	if err := parseJSON(data, &j); err != nil {
		return c, 0, err
	}
	switch {
	case len(j.Labels) > 1:
		return c, 0, fmt.Errorf("a classifier with %d labels "+wanted, len(j.Labels))
	case j.Quantization != nil:
		return c, 0, unsupported("quantization_config")
	case j.Activation != "gelu":
		return c, 0, unsupported("activation %.64q", j.Activation)
	case j.Positions != "absolute":
		return c, 0, unsupported("position_embedding_type %.64q", j.Positions)
	case j.Decoder:
		return c, 0, unsupported("is_decoder")
	case j.Types < 2 || j.Types > 1<<10:
		return c, 0, fmt.Errorf("type_vocab_size is %d, and must be from 2 to 1024", j.Types)
	case j.Window < 8 || j.Window > maxBERTWindow:
		return c, 0, fmt.Errorf("the window is %d, and must be from 8 to %d", j.Window, maxBERTWindow)
	}
	c = Config{
		Family: kind.Family, Layers: j.Layers, Dim: j.Dim, FFN: j.FFN, Heads: j.Heads, Vocabulary: j.Vocabulary,
		Window: j.Window, AbsolutePositions: true, epsilon: j.NormEpsilon,
	}
	err = c.complete()
	return c, j.Types, err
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
