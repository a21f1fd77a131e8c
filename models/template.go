package models

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
	"github.com/divkv/divkv/tokenizer"
)

// Template returns the model's chat template, or nil if it has none.
func (c *Checkpoint) Template() (*tokenizer.Template, error) {
	if c.template.Source == "" {
		return nil, nil
	}
	t, err := tokenizer.NewTemplate(c.template)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return t, nil
}

func (c *Checkpoint) readChatSettings() error {
	if err := c.readGeneration(); err != nil {
		return err
	}
	var chat struct {
		Template templateSource `json:"chat_template"`
		BOS      tokenName      `json:"bos_token"`
		EOS      tokenName      `json:"eos_token"`
	}
	if err := c.readOptionalJSON(tokenizerConfigFile, &chat); err != nil {
		return err
	}
	c.template = tokenizer.TemplateConfig{Source: string(chat.Template), BOS: string(chat.BOS), EOS: string(chat.EOS)}

	source, err := c.readFile(templateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text, err := textfile.Decode(templateFile, bytes.NewReader(source))
	// Jinja reads every line ending as a line feed.
	c.template.Source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return err
}

// tokenName reads a string, or an object whose content is one.
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Content *string }{(*string)(n)})
	}
	return json.Unmarshal(data, (*string)(n))
}

// templateSource reads a string, or the default of a list of named templates.
type templateSource string

func (s *templateSource) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(s))
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	for _, t := range list {
		if t.Name == "default" {
			*s = templateSource(t.Template)
		}
	}
	return err
}
