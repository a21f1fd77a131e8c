package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/kvcache"
)

// Continuation is the result of Generate.
type Continuation struct {
	Completion
	PromptTokens []int32
	// PromptLogprobs has one for each token of the prompt after the first, if Logprobs was set.
	PromptLogprobs []float32
	PromptTop      [][]Candidate // likewise, for TopLogprobs
}

// Generate continues a text, in one tier and with no template. The text holds no control token,
// whatever it says, but follows the model's BOS if it has one.
func (e *Engine) Generate(ctx context.Context, text string, g Generation) (*Continuation, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the prompt is not UTF-8")
	} else if e.surelyOver(text, e.config.Window) {
		return nil, fmt.Errorf("the prompt has %d bytes, far more than the model's window of %d tokens holds", len(text), e.config.Window)
	}
	return e.Continue(ctx, append(e.tokenizer.Prefix(), e.tokenizer.Encode(text)...), g)
}

// Continue is Generate for a prompt of tokens, to which it adds nothing.
func (e *Engine) Continue(ctx context.Context, prompt []int32, g Generation) (*Continuation, error) {
	started := time.Now()
	if err := g.Check(); err != nil {
		return nil, err
	}
	for _, token := range prompt {
		if token < 0 || int(token) >= e.config.Vocabulary {
			return nil, fmt.Errorf("the prompt has token %d, and the model has %d", token, e.config.Vocabulary)
		}
	}
	c := &Continuation{PromptTokens: prompt}
	if len(c.PromptTokens) == 0 {
		return nil, errors.New("the prompt is empty")
	}
	limit, err := e.flatLength(&g, len(c.PromptTokens))
	if err != nil {
		return nil, err
	}
	s := e.newStream(ctx, &g, limit, started)
	for _, token := range c.PromptTokens {
		s.penalise(token)
	}
	var score func(logits []float32, next int32)
	if g.Logprobs {
		c.PromptLogprobs = make([]float32, 0, len(prompt))
		score = func(logits []float32, next int32) {
			c.PromptLogprobs = append(c.PromptLogprobs, float32(float64(logits[next])-runner.LogSumExp(logits)))
			if g.TopLogprobs > 0 {
				c.PromptTop = append(c.PromptTop, likeliest(logits, g.TopLogprobs))
			}
		}
	}
	err = e.generate(s, &g, func() error { return e.prefillFlat(s, prompt, score) })
	if err != nil {
		return nil, err
	}
	c.Completion = s.Completion
	return c, nil
}

// surelyOver reports, without tokenizing it, that a text is longer than so many of the longest token.
func (e *Engine) surelyOver(text string, tokens int) bool {
	longest := 64
	for id := 0; id < e.tokenizer.Size() && len(text) > tokens*longest; id++ {
		longest = max(longest, len(e.tokenizer.Bytes(int32(id))))
	}
	return len(text) > tokens*longest
}

// flatLength returns how many tokens may follow a prompt that lies wholly in L1.
func (e *Engine) flatLength(g *Generation, prompt int) (int, error) {
	if _, err := g.Length(prompt, e.config.Window, setting.Window); err != nil {
		return 0, err
	}
	n, err := g.Length(prompt, min(e.options.L1, e.config.Window), setting.L1Pool)
	if err != nil {
		return 0, err
	}
	return n, nil
}

// prefillFlat puts a prompt in one segment of L1, where every token has the authority of a command.
func (e *Engine) prefillFlat(s *stream, prompt []int32, score func(logits []float32, next int32)) error {
	started, last := time.Now(), len(prompt)-1
	own, err := s.held.reserve(e.cache, kvcache.Command, len(prompt)+s.limit)
	if err != nil {
		return err
	}
	if s.last != nil { // which takes a digest
		e.cache.Clear(own)
	}
	s.row.Sequence, s.row.Token = kvcache.Sequence{Role: kvcache.Command, Own: own}, prompt[last]
	if score != nil {
		err = e.runner.Score(s.ctx, &s.row.Sequence, prompt, score)
	} else {
		err = e.runner.Encode(s.ctx, runner.Job{Sequence: &s.row.Sequence, Tokens: prompt[:last]})
	}
	s.read = time.Now()
	s.Timing.Encode = s.read.Sub(started)
	return err
}
