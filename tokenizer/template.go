package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/divkv/divkv/tokenizer/internal/sandbox"
)

// Limits on one rendering. The budget is roughly in bytes that the template handles.
const (
	maxMessages      = 1 << 14
	baseBudget       = 4 << 20
	budgetPerMessage = 16 << 10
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
	program  *sandbox.Program
	bos, eos string
}

// NewTemplate compiles a chat template of at most 256 KiB.
func NewTemplate(c TemplateConfig) (*Template, error) {
	if strings.TrimSpace(c.Source) == "" {
		return nil, unusable(errors.New("it is empty"))
	}
	program, err := sandbox.Compile(c.Source)
	if err != nil {
		return nil, unusable(err)
	}
	return &Template{program: program, bos: c.BOS, eos: c.EOS}, nil
}

// Render lays out a conversation of at most 16,384 messages, and with reply opens the assistant's turn.
//
// The template is run on placeholders and never sees content. It may trim or repeat a message;
// one that drops or rewrites a message is refused. Thinking is off and the date is always
// 26 July 2024, so that a conversation has the same tokens, and the same cache keys, on any day.
func (tp *Template) Render(messages []Message, reply bool) ([]Piece, error) {
	if len(messages) == 0 || len(messages) > maxMessages {
		return nil, fmt.Errorf("a conversation has %d messages; give from 1 to %d", len(messages), maxMessages)
	}
	for i, m := range messages {
		if m.Role != System && m.Role != User && m.Role != Assistant {
			return nil, fmt.Errorf("message %d has the role %.32q; use system, user or assistant", i, m.Role)
		}
	}
	pieces, err := tp.splice(messages, reply, false)
	// An empty message keeps its piece, unless the template lays empty messages out differently.
	if slices.ContainsFunc(messages, func(m Message) bool { return m.Content == "" }) {
		if exact, exactErr := tp.splice(messages, reply, true); exactErr == nil && (err != nil || join(exact) != join(pieces)) {
			return exact, nil
		}
	}
	if err != nil {
		return nil, unusable(err)
	}
	return pieces, nil
}

// run renders the messages with content(i) in place of the content of message i.
func (tp *Template) run(messages []Message, reply bool, content func(i int) string) (string, error) {
	list := make([]jinja.Value, len(messages))
	for i, m := range messages {
		list[i] = jinja.NewDict()
		list[i].AsDict().Set("role", jinja.NewString(string(m.Role)))
		list[i].AsDict().Set("content", jinja.NewString(content(i)))
	}
	return tp.program.Run(map[string]jinja.Value{
		"messages":              jinja.NewList(list),
		"add_generation_prompt": jinja.NewBool(reply),
		"enable_thinking":       jinja.NewBool(false),
		"bos_token":             jinja.NewString(tp.bos),
		"eos_token":             jinja.NewString(tp.eos),
		"tools":                 jinja.None(),
		"documents":             jinja.None(),
		"strftime_now":          jinja.NewCallable("date.strftime", formatFixedDate),
	}, baseBudget+budgetPerMessage*len(messages))
}

// fixedDate is the day that Llama 3's templates fall back on when they have no clock.
var fixedDate = strings.NewReplacer("%Y", "2024", "%y", "24", "%m", "07", "%B", "July", "%b", "Jul", "%d", "26",
	"%-d", "26", "%A", "Friday", "%a", "Fri", "%H", "00", "%M", "00", "%S", "00", "%%", "%")

func formatFixedDate(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	if len(args) != 1 || !args[0].IsString() {
		return jinja.None(), errors.New("strftime_now takes one string")
	}
	return jinja.NewString(fixedDate.Replace(args[0].AsString())), nil
}

func join(pieces []Piece) string {
	var text strings.Builder
	for _, p := range pieces {
		text.WriteString(p.Text)
	}
	return text.String()
}

// unusable quotes its cause, which may be the template's own words.
func unusable(cause error) error {
	return fmt.Errorf("the model's chat template cannot be used: %.200q; change the messages or use another model", cause.Error())
}
