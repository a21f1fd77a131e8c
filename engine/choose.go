package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/runner"
)

// likeliest returns the n highest logits' tokens, best first.
func likeliest(logits []float32, n int) []Candidate {
	top, total := make([]Candidate, 0, n+1), runner.LogSumExp(logits)
	for token, logit := range logits {
		at := len(top)
		for at > 0 && logit > logits[top[at-1].Token] {
			at--
		}
		if at < n {
			top = slices.Insert(top, at, Candidate{Token: int32(token), Logprob: float32(float64(logit) - total)})
			top = top[:min(len(top), n)]
		}
	}
	return top
}

// reconsider lets a request that needs its logits change the token that the back end sampled.
func (e *Engine) reconsider(s *stream, row int) (err error) {
	g := s.generation
	refused := s.grammar != nil && !e.allows(s, s.row.Token)
	if !refused && g.Choose == nil && g.TopLogprobs == 0 {
		return nil
	}
	logits, err := e.runner.Logits(row)
	if err != nil {
		return err
	}
	if g.TopLogprobs > 0 {
		s.Top = append(s.Top, likeliest(logits, g.TopLogprobs))
	}
	token := s.row.Token
	if refused {
		if token = e.resample(s, logits); token < 0 {
			return errors.New("no token of the model's vocabulary fits the grammar")
		}
	}
	if g.Choose != nil {
		// It may run on another request's goroutine, and must not take that one down.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("Generation.Choose panicked: %v", cause)
			}
		}()
		if token = g.Choose(logits, token); token < 0 || int(token) >= len(logits) {
			return fmt.Errorf("token %d was chosen, and the model has %d", token, len(logits))
		}
	}
	if token != s.row.Token && s.row.Scored {
		s.row.Logprob = float32(float64(logits[token]) - runner.LogSumExp(logits))
	}
	s.row.Token = token
	return nil
}

func (e *Engine) allows(s *stream, token int32) bool {
	if slices.Contains(e.stop, token) {
		return s.grammar.Complete()
	}
	text := e.tokenizer.Bytes(token)
	return len(text) > 0 && !e.tokenizer.IsControl(token) && s.grammar.Allows(text)
}

// resample chooses among the tokens that the grammar allows, as kernels.Sampling says, or returns -1.
func (e *Engine) resample(s *stream, logits []float32) int32 {
	how := s.row.Sampling
	var allowed []int32
	for token := range int32(len(logits)) {
		// Greedy choice need ask only about a token that would win.
		beaten := how.Temperature == 0 && len(allowed) > 0 && logits[token] <= logits[allowed[len(allowed)-1]]
		if !beaten && e.allows(s, token) {
			allowed = append(allowed, token)
		}
	}
	if len(allowed) == 0 {
		return -1
	}
	slices.SortStableFunc(allowed, func(a, b int32) int { return cmp.Compare(logits[b], logits[a]) })
	if how.Temperature == 0 {
		return allowed[0]
	}
	allowed = allowed[:min(len(allowed), cmp.Or(how.TopK, len(allowed)))]
	sums, sum := make([]float64, len(allowed)), 0.0
	for i, token := range allowed {
		sum += math.Exp(float64(logits[token]-logits[allowed[0]]) / float64(how.Temperature))
		sums[i] = sum
	}
	last, _ := slices.BinarySearch(sums, float64(how.TopP)*sum)
	at, _ := slices.BinarySearch(sums, s.rng.Float64()*sums[last])
	return allowed[at]
}
