package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"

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
	if r.MaxTokens != nil && r.MaxCompletionTokens != nil && *r.MaxTokens != *r.MaxCompletionTokens {
		return nil, invalid("max_tokens", "max_tokens and max_completion_tokens differ; send one")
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
	case r.choices()*min(t.generation.MaxTokens, c.info.Config.Window)*(1+r.TopLogprobs) > maxLogprobs && r.Logprobs:
		return nil, invalid("logprobs", "a reply holds at most %d log-probabilities; lower n, max_tokens or top_logprobs", maxLogprobs)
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
	// Turns that add nothing to the workspace run together, and a system prompt that stands in it adds nothing.
	uses, answered := []use{changing}, false
	if !t.remember && t.toolbox == nil && !t.bringsData() {
		uses = []use{reading, changing}
	}
	for i := 0; !answered && err == nil; i++ {
		err = c.inWorkspace(t.Divkv.Workspace, uses[i], true, func(w *named, created bool) (err error) {
			t.join(w, created)
			system, alone := t.systemKey(), created || uses[i] != reading
			if system == w.system {
				t.system = nil
			}
			if answered = alone || len(t.system) == 0; answered {
				reply, err = t.respond()
			}
			if alone && err == nil {
				w.system = system
			}
			return err
		})
	}
	return reply, err
}

// join makes the request one of a workspace's. Tools are planned outside it, so they are given the
// settings that it remembers and the request lacks.
func (t *chatting) join(w *named, created bool) {
	if t.named = w; created && len(t.Divkv.Documents) == 0 {
		t.warnings = append(t.warnings, "the workspace is new, and so empty; an idle one expires")
	}
	s, saved := &t.settings, w.Saved().Settings
	s.L1, s.L2, s.History = cmp.Or(s.L1, saved.L1), cmp.Or(s.L2, saved.L2), cmp.Or(s.History, saved.History)
	s.Triage, s.Paste, s.Personal = cmp.Or(s.Triage, saved.Triage), cmp.Or(s.Paste, saved.Paste), cmp.Or(s.Personal, saved.Personal)
}

// systemKey stands for the system prompt, and the settings that decide what L1 gets of it.
func (t *chatting) systemKey() string {
	return hashed(fmt.Sprintf("%q %s %s", t.system, t.settings.Triage, t.settings.Personal))
}

// outcome is one choice, and what it cost.
type outcome struct {
	*engine.Answer
	call     *toolCall // or nil, if Answer is the reader's
	tools    *toolReport
	spent    usage
	warnings []string
}

func (t *chatting) respond() (_ any, err error) {
	// Choices share what is indexed, unless each has to continue its own copy of a resent history.
	var shared *stage
	if t.choices() > 1 && (t.named != nil || len(t.earlier) == 0) {
		err = t.queue.run(t.ctx, func() (err error) {
			shared, err = t.openStage(t.ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	out := newReply[chatChoice]("chatcmpl-", "chat.completion", t.Name)
	if t.Stream {
		out.Object = "chat.completion.chunk"
	}
	choices, outcomes := make([]chatChoice, t.choices()), make([]outcome, t.choices())
	// OpenAI's clients assemble a stream by position, so choices must first appear in order.
	begin := sync.OnceValue(func() (err error) {
		for i := 0; i < len(choices) && err == nil; i++ {
			err = t.out.event(out.with(chatChoice{Index: i, Delta: &answer{Role: "assistant"}}))
		}
		return err
	})
	err = t.queue.each(t.ctx, len(choices), func(ctx context.Context, i int) (err error) {
		g, o, sent := t.forChoice(t.generation, i), &outcomes[i], false
		send := func(delta answer) error {
			sent = true
			return cmp.Or(begin(), t.out.event(out.with(chatChoice{Index: i, Delta: &delta})))
		}
		if t.Stream {
			g.Stream = textWriter(func(text string) error { return send(answer{Content: &text}) })
		}
		if err = t.turn(ctx, shared, g, o); err != nil {
			return err
		}
		if choices[i] = t.choice(i, o); !t.Stream {
			return nil
		}
		if o.call != nil {
			o.call.Index = new(0)
			err = send(answer{ToolCalls: []toolCall{*o.call}})
		} else if !sent {
			err = send(answer{Content: new("")})
		}
		choices[i].Message, choices[i].Delta = nil, &answer{}
		last := out.with(choices[i])
		last.Report = t.reportOf(o)
		return cmp.Or(err, t.out.event(last))
	})
	if shared != nil {
		err = cmp.Or(err, t.closeStage(shared))
	}
	if err != nil {
		return nil, err
	}
	spent := outcomes[0].spent
	for _, o := range outcomes[1:] {
		spent.add(engine.Usage{}, o.spent.Completion)
	}
	if !t.Stream {
		out.Report = t.reportOf(&outcomes[0])
	}
	return out.end(t.call, &t.sampling, choices, spent)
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
	r.Warnings, r.Tools = append(append(r.Warnings, t.warnings...), t.shown(o.warnings)...), o.tools
	return r
}
