package server

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/textfile"
)

const maxMessages = 4096

type message struct {
	Role       string     `json:"role"`
	Content    content    `json:"content"`
	Name       string     `json:"name"`
	ToolCalls  []toolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
	Refusal    string     `json:"refusal"`
	// Clients send a reply back as their library holds it, with these.
	Annotations  json.RawMessage `json:"annotations"`
	Parsed       json.RawMessage `json:"parsed"`
	Audio        *struct{}       `json:"audio"`
	FunctionCall *struct{}       `json:"function_call"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string          `json:"name"`
		Arguments string          `json:"arguments"`
		Parsed    json.RawMessage `json:"parsed_arguments,omitempty"`
	} `json:"function"`
}

// content is a message's text parts, joined, and its files.
type content struct {
	text  string
	files []document
}

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	var parts []struct {
		Type, Text, Refusal string
		File                struct {
			Filename string
			Data     string `json:"file_data"`
			ID       string `json:"file_id"`
		}
	}
	if json.Unmarshal(data, &parts) != nil {
		return invalid("messages", "a message's content must be a string or an array of parts")
	}
	var texts []string
	for _, part := range parts {
		switch {
		case part.Type == "text" || part.Type == "refusal":
			texts = append(texts, cmp.Or(part.Text, part.Refusal))
		case part.Type != "file":
			return unsupported("messages", "a part of type %.40q cannot be read; the model takes text, and files of text", part.Type)
		case part.File.ID != "":
			return unsupported("messages", "this server keeps no uploads, so file_id names nothing; send file_data")
		default:
			name := cmp.Or(part.File.Filename, "file")
			text, err := decodeFile(name, part.File.Data)
			if err != nil {
				return invalid("messages", "%v", err)
			}
			c.files = append(c.files, document{Provenance: record.Provenance{Name: name}, Text: text})
		}
	}
	c.text = strings.Join(texts, "\n")
	return strictly(data, &parts) // last, so that a part of another type is refused as that
}

// decodeFile reads base64, bare or in a data URL.
func decodeFile(name, encoded string) (string, error) {
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ";base64,")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return "", fmt.Errorf("the data of %.80q must be its bytes in base64, bare or as a data: URL; the server reads no path or other URL", name)
	case len(data) == 0:
		return "", fmt.Errorf("%.80q is empty, or is not in base64", name)
	case bytes.HasPrefix(data, []byte("%PDF-")):
		return "", fmt.Errorf("%.80q is a PDF; send its text", name)
	}
	return textfile.Decode(fmt.Sprintf("%.80q", name), bytes.NewReader(data))
}

// exchange is a user's message, and all that follows it up to the next.
type exchange struct {
	message, reply string
	files, results []document
}

// conversation is a request's messages, sorted by their roles alone.
type conversation struct {
	system  []string
	files   []document // those that belong to no exchange
	earlier []exchange
	current exchange
}

func (m *message) check() error {
	switch {
	case m.Audio != nil || m.FunctionCall != nil:
		return unsupported("messages", "audio and function_call cannot be read; use text and tool_calls")
	case len(m.ToolCalls) > 0 && m.Role != "assistant":
		return invalid("messages", "only an assistant's message has tool_calls")
	}
	return nil
}

func sortMessages(messages []message) (*conversation, error) {
	if len(messages) == 0 || len(messages) > maxMessages {
		return nil, invalid("messages", "a request has 1 to %d messages, not %d", maxMessages, len(messages))
	}
	c, calls, last := &conversation{}, map[string]toolCall{}, ""
	var replies []string
	for i, m := range messages {
		if err := m.check(); err != nil {
			return nil, err
		}
		text, now := cmp.Or(m.Content.text, m.Refusal), &c.current
		blank := strings.TrimSpace(text) == ""
		switch m.Role {
		case "system", "developer":
			if c.files = append(c.files, m.Content.files...); !blank {
				c.system = append(c.system, text)
			}
			continue
		case "user":
			if !blank {
				now.reply, replies = strings.Join(replies, "\n\n"), nil
				c.closeExchange()
				now.message = text
			} else if len(m.Content.files) == 0 || last == "assistant" && i == len(messages)-1 {
				return nil, invalid("messages", "messages[%d] has no text; say what to do", i)
			}
		case "assistant":
			if !blank {
				replies = append(replies, text)
			}
			for _, call := range m.ToolCalls {
				calls[call.ID] = call
			}
		case "tool":
			from := record.Provenance{Channel: record.ToolResult, Name: cmp.Or(calls[m.ToolCallID].Function.Name, m.Name, "tool")}
			if call, ok := calls[m.ToolCallID]; ok {
				text = fmt.Sprintf("%s(%s) returned: %s", from.Name, call.Function.Arguments, text)
				delete(calls, m.ToolCallID) // or many results could each copy one call's arguments
			} else if blank {
				text = from.Name + " returned nothing."
			}
			now.results = append(now.results, document{Provenance: from, Text: text})
		default:
			return nil, invalid("messages", "messages[%d] has the role %.40q; use system, developer, user, assistant or tool", i, m.Role)
		}
		now.files, last = append(now.files, m.Content.files...), m.Role
	}
	switch {
	case c.current.message == "":
		return nil, invalid("messages", "there is no user's message with text")
	case last == "assistant":
		return nil, unsupported("messages", "the last message must be a user's or a tool's: an assistant's cannot be continued")
	}
	c.current.files = append(c.current.files, said(strings.Join(replies, "\n\n"))...)
	return c, nil
}

// closeExchange makes the current exchange an earlier one. What came before any user's message is plain data.
func (c *conversation) closeExchange() {
	if e := c.current; e.message != "" {
		c.earlier = append(c.earlier, e)
	} else {
		c.files = slices.Concat(c.files, said(e.reply), e.files, e.results)
	}
	c.current = exchange{}
}

// said returns an assistant's words that answer no message, if there are any.
func said(text string) []document {
	if text == "" {
		return nil
	}
	return []document{{Provenance: record.Provenance{Name: "assistant"}, Text: text}}
}
