package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
	"github.com/divkv/divkv/tokenizer"
)

// specialTokensFile names the special tokens of checkpoints that are older than added_tokens_decoder.
const specialTokensFile = "special_tokens_map.json"

// toolTemplate is the name of the template that transformers takes when there are tools.
const toolTemplate = "tool_use"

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

// specialTokens are the tokens that have a role.
type specialTokens struct {
	BOS     tokenName   `json:"bos_token"`
	EOS     tokenName   `json:"eos_token"`
	Pad     tokenName   `json:"pad_token"`
	Unknown tokenName   `json:"unk_token"`
	Others  []tokenName `json:"additional_special_tokens"`
}

// readChatSettings reads all that a folder says of tokens, but for tokenizer.json.
func (c *Checkpoint) readChatSettings() error {
	if err := c.readGeneration(); err != nil {
		return err
	}
	return c.readTokenizerConfig()
}

func (c *Checkpoint) readTokenizerConfig() error {
	var config struct {
		specialTokens
		Template templateSource                 `json:"chat_template"`
		Added    map[int32]tokenizer.AddedToken `json:"added_tokens_decoder"`
	}
	if err := c.readOptionalJSON(tokenizerConfigFile, &config); err != nil {
		return err
	}
	if config.Added == nil {
		if err := c.readOptionalJSON(specialTokensFile, &config.specialTokens); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(config.Added)) {
		token := config.Added[id]
		token.ID = id
		c.amendments.Added = append(c.amendments.Added, token)
	}
	for _, name := range append(config.Others, config.BOS, config.EOS, config.Pad, config.Unknown) {
		c.amendments.Special = append(c.amendments.Special, string(name))
	}
	c.amendments.Special = append(c.amendments.Special, turnEnds...)
	source, err := c.readTemplateFile()
	c.template = tokenizer.TemplateConfig{
		Source: cmp.Or(source, config.Template["default"]), ToolSource: config.Template[toolTemplate],
		BOS: string(config.BOS), EOS: string(config.EOS), Pad: string(config.Pad), Unknown: string(config.Unknown),
	}
	return err
}

// readsSpecialTokens reports whether a repository's specialTokensFile counts and can be had. A model runs without it.
func readsSpecialTokens(read func(name string) ([]byte, error)) bool {
	if config, err := read(tokenizerConfigFile); err != nil || bytes.Contains(config, []byte(`"added_tokens_decoder"`)) {
		return false
	}
	_, err := read(specialTokensFile)
	return err == nil
}

func (c *Checkpoint) readTemplateFile() (string, error) {
	source, err := c.readFile(templateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text, err := textfile.Decode(templateFile, bytes.NewReader(source))
	// Jinja reads every line ending as a line feed.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// tokenName reads a string, or an object whose content is one.
type tokenName string

func (n *tokenName) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Content *string }{(*string)(n)})
	}
	return json.Unmarshal(data, (*string)(n))
}

// templateSource reads a list of named templates, or a string, which it names "default".
type templateSource map[string]string

func (s *templateSource) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte(`[{"name": "default", "template": `), data, []byte("}]"))
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	*s = templateSource{}
	for _, t := range list {
		(*s)[t.Name] = t.Template
	}
	return err
}
