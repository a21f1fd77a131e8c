package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/grammar"
)

const (
	maxTools = 128
	// maxSteps is the most calls in a plan.
	maxSteps = 8
	// noTool is the plan that has no step.
	noTool = "no tool"
	// shownTools is how many tools the planner's examples use.
	shownTools = 6
)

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
	case json.Unmarshal(choice, &named) == nil && named.Type == "function" && slices.Contains(b.names, named.Function.Name):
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

// planPrompt asks for the tools that a request needs. Its examples are made of the tools' own
// descriptions, because a small model copies a pattern better than it follows a rule.
func (b *toolbox) planPrompt(request string) string {
	var p strings.Builder
	p.WriteString("List the tools that the last request needs, in order.\n\n")
	example := func(request string, names ...string) {
		list, _ := json.Marshal(names) // strings always encode
		fmt.Fprintf(&p, "Request: %s\nTools: %s\n\n", request, strings.ReplaceAll(string(list), `","`, `", "`))
	}
	for i, t := range b.tools {
		example(t.purpose(), b.names[i])
	}
	if n := min(len(b.tools), shownTools); n > 1 {
		example(b.tools[n-1].purpose()+" Then: "+b.tools[0].purpose(), b.names[n-1], b.names[0])
	}
	if !b.required {
		example("Hello, how are you?", noTool)
	}
	fmt.Fprintf(&p, "Request: %s\nTools:", request)
	return p.String()
}

// planGrammar allows a JSON array of the tools' names, or of noTool alone.
func (b *toolbox) planGrammar() (*grammar.Grammar, error) {
	names, _ := json.Marshal(b.names) // strings always encode
	schema := fmt.Sprintf(`{"type":"array","items":{"enum":%s},"minItems":1,"maxItems":%d}`, names, maxSteps)
	if !b.required {
		schema = fmt.Sprintf(`{"anyOf":[%s,{"type":"array","items":{"const":%q},"minItems":1,"maxItems":1}]}`, schema, noTool)
	}
	return grammar.Schema([]byte(schema))
}

// planTokens is enough for any plan, at a token a byte.
func (b *toolbox) planTokens() int {
	longest := len(noTool)
	for _, name := range b.names {
		longest = max(longest, len(name))
	}
	return maxSteps*(longest+len(`"", `)) + len("[]")
}

// argumentsPrompt asks for the arguments of a step of the plan.
func (b *toolbox) argumentsPrompt(request string, plan []string, step int, name string) string {
	t := &b.tools[slices.Index(b.names, name)]
	var p strings.Builder
	p.WriteString(request + "\n\n")
	if step < len(plan) && slices.Index(plan, name) < step {
		fmt.Fprintf(&p, "This is step %d, so do not repeat an earlier call. ", step+1)
	}
	fmt.Fprintf(&p, "Write the JSON arguments of %s: %s", name, t.purpose())
	properties := t.parameters().Properties
	for _, property := range sortedKeys(properties) {
		var about struct{ Description string }
		if json.Unmarshal(properties[property], &about) == nil && about.Description != "" {
			fmt.Fprintf(&p, "\n%s: %s", property, about.Description)
		}
	}
	return p.String()
}
