package tokenizer

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// Limits on the tools of one template.
const (
	maxTools     = 256
	maxToolBytes = 1 << 20 // together
	maxToolDepth = 40
)

// ErrNoTools is the error of WithTools for a template that does not write tools.
var ErrNoTools = errors.New("the model's chat template has no form for tools")

// WithTools returns the template with tools, each a JSON object such as
// {"type": "function", "function": {"name": ..., "parameters": ...}}. Their names and descriptions are
// text: Render returns them in pieces that are not markup.
func (tp *Template) WithTools(tools []json.RawMessage) (*Template, error) {
	list, err := newToolList(tools)
	if err != nil || len(tools) == 0 {
		return tp, err
	}
	with := *tp
	with.tools = list
	if config := tp.config; config.ToolSource != "" {
		config.Source = config.ToolSource
		own, err := NewTemplate(config)
		if err != nil {
			return nil, err
		}
		with.program = own.program
	}
	pieces, err := with.Render([]Message{{User, "?"}}, true)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(pieces, func(p Piece) bool { return p.Message == toolWords }) {
		return nil, ErrNoTools
	}
	return &with, nil
}

// toolWords is the Message of a piece that a tool's author wrote.
const toolWords = -1

// schemaWords are those that templates look for in a tool, and so must see as they are. Any other is marked as text.
var schemaWords = strings.Fields(`type function name description parameters strict return properties required items enum
	const default format nullable anyOf oneOf allOf additionalProperties object array string number integer boolean null`)

// toolList is tools that are known to be within the limits.
type toolList struct {
	json   []json.RawMessage
	bytes  int
	hidden bool // their words are spelt in hexadecimal, which keeps their order
}

func newToolList(tools []json.RawMessage) (l toolList, err error) {
	for _, tool := range tools {
		l.bytes += len(tool)
	}
	if len(tools) > maxTools || l.bytes > maxToolBytes {
		return l, fmt.Errorf("there are %d tools of %d bytes, and the limits are %d and %d", len(tools), l.bytes, maxTools, maxToolBytes)
	}
	for i, tool := range tools {
		if !json.Valid(tool) || bytes.TrimSpace(tool)[0] != '{' {
			return l, fmt.Errorf("tool %d is not a JSON object", i)
		}
		if _, err := l.decode(tool); err != nil {
			return l, fmt.Errorf("tool %d: %w", i, err)
		}
		l.json = append(l.json, slices.Clone(tool))
	}
	return l, nil
}

// budget allows for a template that copies all the tools so far to add the next, as Granite's does.
func (l toolList) budget() int { return l.bytes * (budgetPerByte + 8*len(l.json)) }

// value makes the tools anew, since a template may change them.
func (l toolList) value() jinja.Value {
	if len(l.json) == 0 {
		return jinja.None()
	}
	tools := make([]jinja.Value, len(l.json))
	for i, tool := range l.json {
		tools[i], _ = l.decode(tool) // newToolList has tried it
	}
	return jinja.NewList(tools)
}

func (l toolList) decode(tool json.RawMessage) (jinja.Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(tool))
	decoder.UseNumber()
	return l.next(decoder, 0)
}

// next reads one value, and keeps the order of an object's keys.
func (l toolList) next(d *json.Decoder, depth int) (jinja.Value, error) {
	token, err := d.Token()
	if err != nil {
		return jinja.None(), err
	}
	switch token := token.(type) {
	case string:
		return jinja.NewString(l.mark(token)), nil
	case json.Number:
		if n, err := token.Int64(); err == nil {
			return jinja.NewInt(n), nil
		}
		f, err := token.Float64()
		return jinja.NewFloat(f), err
	case json.Delim:
		if depth == maxToolDepth {
			return jinja.None(), fmt.Errorf("it nests more than %d deep", maxToolDepth)
		}
		return l.container(d, token, depth+1)
	}
	return jinja.FromGoValue(token), nil
}

func (l toolList) container(d *json.Decoder, opener json.Delim, depth int) (jinja.Value, error) {
	var items []jinja.Value
	for d.More() {
		item, err := l.next(d, depth)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	if _, err := d.Token(); err != nil || opener == '[' {
		return jinja.NewList(items), err
	}
	object := jinja.NewDict()
	for pair := range slices.Chunk(items, 2) {
		object.AsDict().Set(pair[0].AsString(), pair[1])
	}
	return object, nil
}

func (l toolList) mark(words string) string {
	if words == "" || slices.Contains(schemaWords, words) {
		return words
	}
	words = strings.Map(func(r rune) rune {
		if strings.ContainsRune(marks, r) {
			return '\ufffd'
		}
		return r
	}, words)
	if l.hidden {
		words = hex.EncodeToString([]byte(words))
	}
	return wordsStart + words + wordsEnd
}

// checkTools makes sure that the tools' words have no say in the markup: it is the same when they are hidden.
func (c conversation) checkTools(l layout, stands func(message int) string) error {
	if len(c.tools.json) == 0 {
		return nil
	}
	blind := *c.Template
	blind.tools.hidden, c.Template = true, &blind
	hidden, err := c.layOut(stands)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(l.markup, hidden.markup, func(a, b string) bool { return slices.Equal(withoutWords(a), withoutWords(b)) }) {
		return errors.New("its markup depends on the words of a tool")
	}
	return nil
}

// withoutWords also makes all quotes alike, since Python picks a string's by what it holds.
func withoutWords(markup string) (rest []string) {
	for _, piece := range appendMarkup(nil, markup) {
		if piece.Markup {
			rest = append(rest, strings.ReplaceAll(piece.Text, `"`, "'"))
		}
	}
	return rest
}

// appendMarkup appends markup, and as text the tools' words in it.
func appendMarkup(pieces []Piece, markup string) []Piece {
	for markup != "" {
		before, rest, found := strings.Cut(markup, wordsStart)
		if before != "" {
			pieces = append(pieces, Piece{Text: before, Markup: true})
		}
		words, after, _ := strings.Cut(rest, wordsEnd)
		if markup = after; found {
			pieces = append(pieces, Piece{Text: words, Message: toolWords})
		}
	}
	return pieces
}
