package server

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/divkv/divkv/engine"
)

type chatRequest struct {
	sampling
	Messages            []message       `json:"messages"`
	MaxCompletionTokens *int            `json:"max_completion_tokens"`
	Logprobs            bool            `json:"logprobs"`
	TopLogprobs         int             `json:"top_logprobs"`
	Tools               []tool          `json:"tools"`
	ToolChoice          json.RawMessage `json:"tool_choice"`
	// ParallelToolCalls only permits what never happens: a reply has one call.
	ParallelToolCalls bool      `json:"parallel_tool_calls"`
	Divkv             extension `json:"divkv"`
}

// extension is the divkv object of a request.
type extension struct {
	settings
	Documents []document `json:"documents"`
	Workspace string     `json:"workspace"`
	// Remember, unless false, makes the turn part of the workspace's conversation.
	Remember *bool  `json:"remember"`
	Encode   string `json:"encode"`
	Trace    bool   `json:"trace"`
}

type chatChoice struct {
	Index    int           `json:"index"`
	Message  *answer       `json:"message,omitempty"`
	Delta    *answer       `json:"delta,omitempty"`
	Logprobs *chatLogprobs `json:"logprobs"`
	Finish   *string       `json:"finish_reason"`
}

// answer is the assistant's message, or a part of it.
type answer struct {
	Role      string     `json:"role,omitempty"`
	Content   *string    `json:"content"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

// chatting is a chat request that has been checked.
type chatting struct {
	*call
	*chatRequest
	*conversation
	settings   engine.Settings
	generation engine.Generation
	toolbox    *toolbox // or nil
	named      *named   // or nil
	remember   bool
	warnings   []string
}

func (c *call) newChatting() (t *chatting, err error) {
	r := new(chatRequest)
	if err := decode(c.body, r); err != nil {
		return nil, err
	}
	if r.MaxTokens = cmp.Or(r.MaxCompletionTokens, r.MaxTokens); r.MaxTokens != nil && *r.MaxTokens < 1 {
		return nil, invalid("max_tokens", "max_tokens must be at least 1")
	}
	x := &r.Divkv
	t = &chatting{call: c, chatRequest: r, remember: x.Workspace != "" && *cmp.Or(x.Remember, new(true))}
	var errs [4]error
	t.generation, errs[0] = r.generation(c.server)
	t.conversation, errs[1] = sortMessages(r.Messages)
	t.settings, errs[2] = c.settle(x.settings)
	t.toolbox, errs[3] = newToolbox(r.Tools, r.ToolChoice)
	t.generation.Logprobs, t.generation.TopLogprobs = r.Logprobs, r.TopLogprobs
	switch err := cmp.Or(cmp.Or(errs[:]...), t.generation.Check(), checkDocuments("divkv.documents", x.Documents)); {
	case err != nil:
		return nil, err
	case r.TopLogprobs > 0 && !r.Logprobs:
		return nil, invalid("top_logprobs", "top_logprobs needs logprobs")
	case x.Encode != "" && x.Encode != "lazy" && x.Encode != "all":
		return nil, invalid("divkv.encode", "encode is lazy or all, not %.40q", x.Encode)
	case x.Trace && t.settings.Mode != engine.Tiered:
		return nil, unsupported("divkv.trace", "%s mode has one segment, and no trace of attention", t.settings.Mode)
	case x.Workspace == "" && x.Remember != nil && *x.Remember:
		return nil, invalid("divkv.remember", "remember needs a workspace")
	case t.remember && r.choices() > 1:
		return nil, unsupported("n", "a workspace's conversation takes one reply; set divkv.remember to false")
	case x.Workspace != "" && !t.remember && len(t.earlier) > 0:
		return nil, unsupported("divkv.remember", "with remember false a turn is outside the conversation, and takes no earlier turns")
	case t.toolbox != nil && r.adjusts():
		return nil, unsupported("tools", "tools cannot be combined with logit_bias, presence_penalty or frequency_penalty")
	}
	for _, d := range x.Documents {
		if !isData(d.Channel) {
			return nil, invalid("divkv.documents", "a document is data, and cannot have the channel %s; send a system message", d.Channel)
		}
	}
	return t, nil
}

func (c *call) chat() (reply any, err error) {
	t, err := c.newChatting()
	if err != nil {
		return nil, err
	}
	if t.Divkv.Workspace == "" {
		return t.respond()
	}
	how := changing
	if !t.remember && t.toolbox == nil && t.choices() == 1 && len(t.system)+len(t.data(nil))+len(t.current.results) == 0 {
		how = reading
	}
	err = c.inWorkspace(t.Divkv.Workspace, how, true, func(w *named, created bool) (err error) {
		if t.named = w; created && len(t.Divkv.Documents) == 0 {
			t.warnings = append(t.warnings, "the workspace is new, and so empty; an idle one expires")
		}
		reply, err = t.respond()
		return err
	})
	return reply, err
}

// outcome is one choice, and what it cost.
type outcome struct {
	*engine.Answer
	call     *toolCall // or nil, if Answer is the reader's
	tools    *toolReport
	spent    usage
	warnings []string
}

func (t *chatting) respond() (any, error) {
	out := newReply[chatChoice]("chatcmpl-", "chat.completion", t.Name)
	if t.Stream {
		out.Object = "chat.completion.chunk"
	}
	choices, outcomes := make([]chatChoice, t.choices()), make([]outcome, t.choices())
	err := t.queue.each(t.ctx, len(choices), func(ctx context.Context, i int) (err error) {
		g, o, role := t.forChoice(t.generation, i), &outcomes[i], "assistant"
		send := func(delta answer) error {
			delta.Role, role = role, ""
			return t.out.event(out.with(chatChoice{Index: i, Delta: &delta}))
		}
		if t.Stream {
			g.Stream = textWriter(func(text string) error { return send(answer{Content: &text}) })
		}
		if err = t.turn(ctx, g, o); err != nil {
			return err
		}
		if choices[i] = t.choice(i, o); !t.Stream {
			return nil
		}
		if o.call != nil {
			o.call.Index = new(0)
			err = send(answer{ToolCalls: []toolCall{*o.call}})
		} else if role != "" {
			err = send(answer{Content: new("")})
		}
		choices[i].Message, choices[i].Delta = nil, &answer{}
		last := out.with(choices[i])
		last.Report = t.reportOf(o)
		return cmp.Or(err, t.out.event(last))
	})
	if err != nil {
		return nil, err
	}
	spent := outcomes[0].spent
	for _, o := range outcomes[1:] {
		spent.add(engine.Usage{}, o.spent.Completion)
	}
	whole := out
	whole.Report = t.reportOf(&outcomes[0])
	return whole.end(t.call, &t.sampling, choices, spent)
}

func (t *chatting) choice(i int, o *outcome) chatChoice {
	c := chatChoice{Index: i, Message: &answer{Role: "assistant", Content: &o.Text}, Finish: new(string(o.Finish))}
	if o.call != nil {
		if c.Message.Content, c.Message.ToolCalls = nil, []toolCall{*o.call}; o.Finish == engine.FinishStop {
			c.Finish = new("tool_calls")
		}
	} else if t.Logprobs {
		c.Logprobs = t.chatLogprobs(&o.Completion)
	}
	return c
}

func (t *chatting) reportOf(o *outcome) *report {
	r := t.report(o.Answer, t.Divkv.Trace)
	r.Warnings, r.Tools = append(append(r.Warnings, t.warnings...), shown(o.warnings)...), o.tools
	return r
}
