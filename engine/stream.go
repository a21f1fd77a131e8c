package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/grammar"
	"github.com/divkv/divkv/engine/internal/output"
	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

// stream is a request that is generating. Whichever request holds the engine's lock steps them all,
// so no goroutine runs behind the callers' backs, and a slow reader holds nobody up.
type stream struct {
	ctx context.Context
	row runner.Row
	// held is every segment that the request has a hold on.
	held holds
	// last, if set, runs when the request has succeeded, while it still holds its segments.
	last func() error

	generation *Generation
	grammar    *grammar.State // or nil
	firstHeads []float32      // row.Heads after the first step
	limit      int
	rng        *rand.Rand
	penalised  []bool // by token; nil without a penalty
	text       *output.Text

	Completion
	started, read, first time.Time
	done                 bool
	err                  error
}

// holds is segments to release together.
type holds []*kvcache.Segment

func (h *holds) reserve(c *kvcache.Cache, role kvcache.Role, tokens int) (*kvcache.Segment, error) {
	s, err := c.Reserve(role, tokens)
	if err == nil {
		*h = append(*h, s)
	}
	return s, err
}

func (h *holds) release() {
	for _, s := range *h {
		s.Release()
	}
	*h = nil
}

// bytesPerToken is more than text averages, so that an answer's buffer seldom grows.
const bytesPerToken = 32

func (e *Engine) newStream(ctx context.Context, g *Generation, limit int, started time.Time) *stream {
	s := &stream{ctx: ctx, generation: g, limit: limit, started: started, rng: rand.New(rand.NewPCG(g.Seed, 0))}
	s.text, s.Tokens = output.New(g.Stop, limit*bytesPerToken), make([]int32, 0, limit)
	s.row.Sampling = kernels.Sampling{
		Temperature: float32(g.Temperature), TopK: min(g.TopK, e.config.Vocabulary),
		TopP: max(float32(cmp.Or(g.TopP, 1)), math.SmallestNonzeroFloat32), Penalty: float32(cmp.Or(g.RepetitionPenalty, 1)),
	}
	if s.row.Sampling.Penalty != 1 {
		s.penalised, s.row.Sampling.Seen = make([]bool, e.config.Vocabulary), make([]int32, 0, e.config.Vocabulary)
	}
	if g.Grammar != nil {
		s.grammar = g.Grammar.Start()
	}
	if s.row.Scored = g.Logprobs; g.Logprobs {
		s.Logprobs = make([]float32, 0, limit)
	}
	return s
}

func (s *stream) penalise(token int32) {
	if int(token) < len(s.penalised) && !s.penalised[token] {
		s.penalised[token] = true
		s.row.Sampling.Seen = append(s.row.Sampling.Seen, token)
	}
}

// generate runs prefill, which leaves s.row one token short of the prompt, and then decodes to the end.
func (e *Engine) generate(s *stream, g *Generation, prefill func() error) error {
	err := e.locked(s.ctx, func() error {
		if len(e.streams) == e.options.Batch {
			return kvcache.ErrFull
		}
		if err := prefill(); err != nil {
			e.cache.Await()
			s.held.release()
			return err
		}
		e.streams = append(e.streams, s)
		if s.limit == 0 {
			s.Finish = FinishLength
			e.end(s, nil)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// However this returns, a panic in a callback included, the request leaves the batch.
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !s.done {
			e.end(s, context.Canceled)
		}
	}()
	for done := false; !done; {
		var fresh []byte
		if fresh, done = e.advance(s); g.Stream != nil && len(fresh) > 0 {
			if _, err := g.Stream.Write(fresh); err != nil {
				return err
			}
		}
	}
	s.Text = s.text.String()
	return s.err
}

// advance returns a stream's new text, after a step if there is none yet.
func (e *Engine) advance(s *stream) (fresh []byte, done bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if fresh = s.text.Take(); len(fresh) == 0 && !s.done {
		e.step()
		fresh = s.text.Take()
	}
	return fresh, s.done
}

// step gives every stream its next token. It allocates nothing.
func (e *Engine) step() {
	e.rows = e.rows[:0]
	for i := 0; i < len(e.streams); {
		if s := e.streams[i]; s.ctx.Err() != nil {
			e.end(s, s.ctx.Err())
		} else {
			s.row.Sampling.Uniform = s.rng.Float32()
			e.rows = append(e.rows, &s.row)
			i++
		}
	}
	if len(e.rows) == 0 {
		return
	}
	if err := e.runner.Decode(e.rows); err != nil {
		_ = e.fault(err) // each stream gets the error
		return
	}
	now := time.Now()
	for i := len(e.streams) - 1; i >= 0; i-- {
		s := e.streams[i]
		if err := e.reconsider(s, i); err != nil || e.accept(s, now) {
			e.end(s, err)
		}
	}
}

// accept takes the token that a step chose, and reports whether it was the last.
func (e *Engine) accept(s *stream, now time.Time) bool {
	token := s.row.Token
	if len(s.Tokens) == 0 {
		s.first, s.Timing.FirstToken, s.Timing.Read = now, now.Sub(s.started), now.Sub(s.read)
		s.firstHeads = slices.Clone(s.row.Heads)
	}
	s.Tokens, s.Timing.Decode = append(s.Tokens, token), now.Sub(s.first)
	if s.row.Scored {
		s.Logprobs = append(s.Logprobs, s.row.Logprob)
	}
	s.penalise(token)
	switch {
	case slices.Contains(e.stop, token), !e.tokenizer.IsControl(token) && s.text.Add(e.tokenizer.Bytes(token)):
		s.Finish = FinishStop
	case s.grammar != nil && s.grammar.Accept(e.tokenizer.Bytes(token)) && s.grammar.Closed():
		s.Finish = FinishStop
	case len(s.Tokens) == s.limit:
		s.Finish = FinishLength
	}
	return s.Finish != ""
}

// end takes a stream out of the batch and frees its pages.
func (e *Engine) end(s *stream, err error) {
	e.streams = slices.DeleteFunc(e.streams, func(other *stream) bool { return other == s })
	if err == nil {
		s.text.End()
		if s.last != nil {
			err = s.last()
		}
	}
	s.done, s.err = true, err
	s.held.release()
	e.cache.Trim()
}

func (e *Engine) endAll(err error) {
	for len(e.streams) > 0 {
		e.end(e.streams[0], err)
	}
}

// awaitRoom steps the running requests until one of them ends.
func (e *Engine) awaitRoom(ctx context.Context) error {
	for running := len(e.streams); running > 0 && len(e.streams) >= running && ctx.Err() == nil; {
		e.stepAndYield()
	}
	return ctx.Err()
}

// pause runs between the steps of a prefill, so that a long prompt does not stall the requests that
// are generating.
func (e *Engine) pause() error {
	faults := e.faults
	e.stepAndYield()
	switch {
	case e.closed:
		return errClosed
	case e.faults != faults:
		return fmt.Errorf("%w in another request, and emptied its cache", ErrFault)
	}
	return nil
}

// stepAndYield lets the running requests pass their text on after a step.
func (e *Engine) stepAndYield() {
	e.step()
	e.mu.Unlock()
	runtime.Gosched()
	e.mu.Lock()
}
