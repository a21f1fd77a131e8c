package tokenizer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ardanlabs/jinja"
)

// Role says who wrote a message, in the words that chat templates use.
type Role string

// The roles of a conversation.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of a conversation.
type Message struct {
	Role    Role
	Content string
}

// Piece is a stretch of a rendered conversation.
type Piece struct {
	Text string
	// Markup is true of text that the template wrote: only there are control tokens recognised.
	Markup bool
	// Message is the index of the message whose content this is. It is 0 for markup.
	Message int
}

// TemplateConfig is what a model's files say of its chat template.
type TemplateConfig struct {
	Source   string // Jinja
	BOS, EOS string // bos_token and eos_token
}

// Template is a model's chat template. It is safe for concurrent use.
type Template struct {
	program  *jinja.Template
	bos, eos string
}

// NewTemplate compiles a chat template.
func NewTemplate(c TemplateConfig) (*Template, error) {
	program, err := jinja.Compile(strings.TrimSuffix(c.Source, "\n"))
	if err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	return &Template{program: program, bos: c.BOS, eos: c.EOS}, nil
}

// Render lays out a conversation.
func (tp *Template) Render(messages []Message, reply bool) ([]Piece, error) {
	list := make([]jinja.Value, len(messages))
	for i, m := range messages {
		list[i] = jinja.NewDict()
		list[i].AsDict().Set("role", jinja.NewString(string(m.Role)))
		list[i].AsDict().Set("content", jinja.NewString(" \ue000"+strconv.Itoa(i)+"\ue001 "))
	}
	out, err := tp.program.RenderValues(map[string]jinja.Value{
		"messages": jinja.NewList(list), "add_generation_prompt": jinja.NewBool(reply), "enable_thinking": jinja.NewBool(false),
		"bos_token": jinja.NewString(tp.bos), "eos_token": jinja.NewString(tp.eos),
	})
	if err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	var pieces []Piece
	for i, m := range messages {
		mark := "\ue000" + strconv.Itoa(i) + "\ue001"
		before, after, ok := strings.Cut(out, " "+mark+" ")
		if !ok {
			m.Content = strings.TrimFunc(m.Content, unicode.IsSpace)
			if before, after, ok = strings.Cut(out, mark); !ok {
				return nil, errors.New("chat template drops a message")
			}
		}
		pieces, out = append(pieces, Piece{Text: before, Markup: true}, Piece{Text: m.Content, Message: i}), after
	}
	return append(pieces, Piece{Text: out, Markup: true}), nil
}
