package server

import (
	"encoding/json"
	"slices"

	"github.com/divkv/divkv/engine"
)

type tool struct {
	lenient
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
		Strict      bool            `json:"strict"`
	} `json:"function"`
}

// toolChoice is tool_choice in any of its forms. A function that is named is the only one allowed, and is required.
type toolChoice struct {
	mode    string // none, auto or required; empty if not given
	limited bool
	allowed []string
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.mode)
	}
	var object struct {
		tool
		Allowed struct {
			Mode  string `json:"mode"`
			Tools []tool `json:"tools"`
		} `json:"allowed_tools"`
	}
	if err := decodeInto("tool_choice", data, &object); err != nil {
		return err
	}
	switch c.limited = true; object.Type {
	case "function":
		c.mode, c.allowed = "required", []string{object.Function.Name}
	case "allowed_tools":
		c.mode = object.Allowed.Mode
		for _, t := range object.Allowed.Tools {
			c.allowed = append(c.allowed, t.Function.Name)
		}
	default:
		return invalid("tool_choice", "tool_choice has the type %.40q; use function or allowed_tools", object.Type)
	}
	return nil
}

func (c *toolChoice) allows(name string) bool { return !c.limited || slices.Contains(c.allowed, name) }

// toolbox returns nil if no tool may be called.
func (c *toolChoice) toolbox(tools []tool) (*engine.Toolbox, error) {
	var offered []engine.Tool
	for i, t := range tools {
		if t.Type != "function" {
			return nil, unsupported("tools", "tools[%d] has the type %.40q; only function is supported", i, t.Type)
		}
		if f := t.Function; c.allows(f.Name) {
			offered = append(offered, engine.Tool{Name: f.Name, Description: f.Description, Parameters: f.Parameters, Strict: f.Strict})
		}
	}
	for _, name := range c.allowed {
		if !slices.ContainsFunc(offered, func(t engine.Tool) bool { return t.Name == name }) {
			return nil, invalid("tool_choice", "tool_choice names %.80q, which is not in tools", name)
		}
	}
	required := c.mode == "required"
	switch {
	case !required && c.mode != "" && c.mode != "auto" && c.mode != "none":
		return nil, invalid("tool_choice", "tool_choice must be none, auto, required, a function or allowed_tools")
	case required && len(offered) == 0:
		return nil, invalid("tool_choice", "tool_choice requires a call, and there is no tool to call")
	case c.mode == "none" || len(offered) == 0:
		return nil, nil
	}
	box, err := engine.NewToolbox(offered, required)
	if err != nil {
		return nil, invalid("tools", "%v", err)
	}
	return box, nil
}

// steps returns the calls that a plan must account for: those of the tools that it may call.
func (c *toolChoice) steps(done []engine.Call) (steps []engine.Call, err error) {
	for _, call := range done {
		if call.Tool == "" {
			return nil, invalid("messages", "a result has the tool_call_id %.80q, which no call before it has", call.ID)
		} else if c.allows(call.Tool) {
			steps = append(steps, call)
		}
	}
	return steps, nil
}
