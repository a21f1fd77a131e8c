package server

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/divkv/divkv/engine"
)

const (
	// defaultCompletionTokens is OpenAI's.
	defaultCompletionTokens = 16
	maxCompletions          = 2048
	// maxLogprobs bounds the log-probabilities in one reply, each of which takes some 100 bytes to build.
	maxLogprobs = 1 << 22
)

type completionRequest struct {
	sampling
	Prompt   prompts `json:"prompt"`
	Echo     bool    `json:"echo"`
	Logprobs *int    `json:"logprobs"`
}

type prompt struct {
	text   string
	tokens []int32
	given  bool // as tokens, and not as text
}

type prompts []prompt

func (p *prompts) UnmarshalJSON(data []byte) error {
	var text string
	var tokens []int32
	var many []json.RawMessage
	wrong := invalid("prompt", "prompt must be a string, an array of token ids, or an array of either")
	one := func(data []byte) bool {
		// encoding/json would read null as an empty string, or as token 0.
		if text, tokens = "", nil; data[0] == '"' && json.Unmarshal(data, &text) == nil ||
			!strings.Contains(string(data), "null") && json.Unmarshal(data, &tokens) == nil {
			*p = append(*p, prompt{text, tokens, tokens != nil})
			return true
		}
		return false
	}
	if one(data) {
		return nil
	} else if json.Unmarshal(data, &many) != nil {
		return wrong
	} else if len(many) > maxCompletions {
		return invalid("prompt", "there are %d prompts, and the limit is %d", len(many), maxCompletions)
	}
	for _, item := range many {
		if !one(item) {
			return wrong
		}
	}
	return nil
}

type textChoice struct {
	Index    int            `json:"index"`
	Text     string         `json:"text"`
	Logprobs *textLogprobs  `json:"logprobs"`
	Finish   *engine.Finish `json:"finish_reason"`
}

func (r *completionRequest) check(s *server) (g engine.Generation, err error) {
	r.MaxTokens = cmp.Or(r.MaxTokens, new(defaultCompletionTokens))
	if g, err = r.generation(s); err != nil {
		return g, err
	}
	if len(r.Prompt) == 0 || len(r.Prompt)*r.choices() > maxCompletions {
		return g, invalid("prompt", "a request needs a prompt, and makes at most %d completions", maxCompletions)
	}
	tokenizer, window, scored := s.engine.Tokenizer(), s.info.Config.Window, 0
	for i := range r.Prompt {
		p := &r.Prompt[i]
		if len(p.text) > window*s.longestToken {
			return g, tooLong("prompt %d has %d bytes, far more than the model's window of %d tokens holds", i, len(p.text), window)
		} else if !p.given {
			p.tokens = append(tokenizer.Prefix(), tokenizer.Encode(p.text)...)
		}
		// Checked here, so that the last of many prompts does not waste the work of the others.
		if *r.MaxTokens > window-len(p.tokens) {
			return g, tooLong("prompt %d has %d tokens and max_tokens is %d, and the model's window holds %d", i, len(p.tokens), *r.MaxTokens, window)
		} else if p.given && r.Echo {
			p.text = strings.ToValidUTF8(tokenizer.Decode(p.tokens), "\uFFFD")
		}
		scored += len(p.tokens) + *r.MaxTokens
	}
	if g.Logprobs = r.Logprobs != nil; g.Logprobs {
		g.TopLogprobs = *r.Logprobs
	}
	if err = g.Check(); err == nil && g.Logprobs && scored*r.choices()*(1+g.TopLogprobs) > maxLogprobs {
		err = invalid("logprobs", "a reply holds at most %d log-probabilities; send fewer prompts at once", maxLogprobs)
	}
	return g, err
}

func (c *call) complete() (any, error) {
	var r completionRequest
	if err := decode(c.body, &r); err != nil {
		return nil, err
	}
	g, err := r.check(c.server)
	if err != nil {
		return nil, err
	}
	n, out := r.choices(), newReply[textChoice]("cmpl-", "text_completion", c.Name)
	choices, generated := make([]textChoice, len(r.Prompt)*n), make([]int, len(r.Prompt)*n)
	err = c.queue.each(c.ctx, len(choices), func(ctx context.Context, i int) error {
		p, g, unsent := r.Prompt[i/n], r.forChoice(g, i%n), ""
		if r.Echo {
			unsent = p.text
		}
		if r.Stream {
			g.Stream = textWriter(func(text string) error {
				text, unsent = unsent+text, ""
				return c.out.event(out.with(textChoice{Index: i, Text: text}))
			})
		}
		result, err := c.engine.Continue(ctx, p.tokens, g)
		if err != nil {
			return err
		}
		c.metrics.generation(c.tenant, &result.Completion, engine.Usage{L1: len(p.tokens), Encoded: len(p.tokens)})
		choices[i], generated[i] = textChoice{Index: i, Text: unsent, Finish: &result.Finish}, len(result.Tokens)
		if g.Logprobs {
			choices[i].Logprobs = c.textLogprobs(result, r.Echo, c.hiddenPrefix(p))
		}
		if r.Stream {
			return c.out.event(out.with(choices[i]))
		}
		choices[i].Text += result.Text
		return nil
	})
	if err != nil {
		return nil, err
	}
	var spent usage
	for i, tokens := range generated {
		if spent.add(engine.Usage{}, tokens); i%n == 0 {
			spent.add(engine.Usage{Attended: len(r.Prompt[i/n].tokens)}, 0)
		}
	}
	return out.end(c, &r.sampling, choices, spent)
}

// hiddenPrefix returns how many of a prompt's tokens the server put before it.
func (s *server) hiddenPrefix(p prompt) int {
	if p.given {
		return 0
	}
	return len(s.engine.Tokenizer().Prefix())
}
