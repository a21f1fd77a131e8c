package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/grammar"
)

const maxTools = 128

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
		Strict      bool            `json:"strict"` // arguments are always constrained
	} `json:"function"`
}

// toolbox is a request's tools, and what tool_choice allows. All of it is a command.
type toolbox struct {
	tools    []tool
	names    []string
	grammars []*grammar.Grammar // of the arguments; nil for a tool that takes none
	required bool
	forced   string
}

func isToolName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '-' && r != '.' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

// newToolbox returns nil if no tool may be called.
func newToolbox(tools []tool, choice json.RawMessage) (*toolbox, error) {
	if len(tools) > maxTools {
		return nil, invalid("tools", "there are %d tools, and the limit is %d", len(tools), maxTools)
	}
	b := &toolbox{tools: tools}
	for i, t := range tools {
		name := t.Function.Name
		switch {
		case t.Type != "function":
			return nil, unsupported("tools", "tools[%d] has the type %.40q; only function is supported", i, t.Type)
		case !isToolName(name) || slices.Contains(b.names, name):
			return nil, invalid("tools", "tools[%d] needs a name of its own, of up to 64 letters, digits, dots, dashes and underscores", i)
		}
		g, err := t.grammar()
		if err != nil {
			return nil, invalid("tools", "the parameters of %s: %v", name, err)
		}
		b.names, b.grammars = append(b.names, name), append(b.grammars, g)
	}
	mode := "auto"
	var named tool
	switch {
	case choice == nil || json.Unmarshal(choice, &mode) == nil:
		b.required = mode == "required"
	case strictly(choice, &named) == nil && named.Type == "function" && slices.Contains(b.names, named.Function.Name):
		b.forced = named.Function.Name
	default:
		mode = ""
	}
	switch {
	case mode == "none" || mode == "auto" && len(tools) == 0:
		return nil, nil
	case mode != "auto" && !b.required || len(tools) == 0:
		return nil, invalid("tool_choice", "tool_choice must be none, auto, required or one of the functions in tools")
	}
	return b, nil
}

// parameters is as much of a tool's schema as its prompt shows.
type parameters struct {
	Type       any                        `json:"type"`
	Properties map[string]json.RawMessage `json:"properties"`
	More       any                        `json:"additionalProperties"`
}

func (t *tool) parameters() (p parameters) {
	_ = json.Unmarshal(t.Function.Parameters, &p) // the grammar has the last word on a schema
	return p
}

func (t *tool) grammar() (*grammar.Grammar, error) {
	schema, p := t.Function.Parameters, t.parameters()
	if schema == nil || string(schema) == "null" {
		return nil, nil
	}
	if p.Type != "object" {
		schema = fmt.Appendf(nil, `{"type":"object",%s`, strings.TrimPrefix(string(schema), "{"))
		if p.Type != nil || t.Function.Parameters[0] != '{' {
			return nil, fmt.Errorf("they must be a schema of type object")
		} else if strings.Join(strings.Fields(string(t.Function.Parameters)), "") == "{}" {
			return nil, nil
		}
	}
	g, err := grammar.Schema(schema)
	if p.Properties != nil && len(p.Properties) == 0 && (p.More == nil || p.More == false) {
		return nil, err
	}
	return g, err
}

// purpose returns what a tool does, as one sentence.
func (t *tool) purpose() string {
	text := cmp.Or(strings.Join(strings.Fields(t.Function.Description), " "), strings.ReplaceAll(t.Function.Name, "_", " "))
	return strings.TrimSuffix(text, ".") + "."
}

// argumentsPrompt asks for the arguments of a call, for a part of the request.
func (b *toolbox) argumentsPrompt(request string, s step) string {
	t := &b.tools[slices.Index(b.names, s.tool)]
	var p strings.Builder
	if all := parts(request); len(all) > 1 && s.part >= 0 {
		request += "\n\nDo this step now: " + all[s.part]
	}
	fmt.Fprintf(&p, "%s\n\nWrite the JSON arguments of %s: %s", request, s.tool, t.purpose())
	properties := t.parameters().Properties
	for _, property := range sortedKeys(properties) {
		var about struct{ Description string }
		if json.Unmarshal(properties[property], &about) == nil && about.Description != "" {
			fmt.Fprintf(&p, "\n%s: %s", property, about.Description)
		}
	}
	return p.String()
}
