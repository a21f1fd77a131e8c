package schedule

import (
	"encoding/hex"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/view"
	"github.com/divkv/divkv/engine/trace"
	"github.com/divkv/divkv/kvcache"
)

// decode gives its next token to every task whose prefill is over.
func (s *Scheduler) decode() error {
	s.rows, s.decoding = s.rows[:0], s.decoding[:0]
	for _, t := range s.active {
		if len(t.passes) == 0 {
			t.row.Sampling = t.job.Output.Sampling()
			s.rows, s.decoding = append(s.rows, &t.row), append(s.decoding, t)
		}
	}
	if len(s.rows) == 0 {
		return nil
	}
	if err := s.runner.Decode(s.rows); err != nil {
		return err
	}
	now := time.Now()
	for row, t := range s.decoding {
		if err := s.accept(t, row, now); err != nil {
			return err
		}
	}
	return nil
}

// accept gives a task's output the token of its row. Its error is the back end's.
func (s *Scheduler) accept(t *task, row int, now time.Time) (err error) {
	out, o := t.job.Output, &t.outcome
	if out.Count() == 0 {
		o.Usage.Encoded++ // the prompt's last token
		o.Timing.FirstToken, o.Timing.Read, t.firstToken = now.Sub(t.arrived), now.Sub(t.lapBegan), now
		o.FirstHeads = slices.Clone(t.row.Heads)
	}
	o.Timing.Decode = now.Sub(t.firstToken)
	var logits []float32
	if out.NeedsLogits(t.row.Token) {
		if logits, err = s.runner.Logits(row); err != nil {
			return err
		}
	}
	switch t.row.Token, err = out.Take(t.row.Token, logits); {
	case err != nil:
		s.end(t, err)
	case out.Done():
		return s.succeed(t)
	case out.Pending() && len(t.text) == 0:
		t.text <- struct{}{}
	}
	return nil
}

// succeed completes a task's outcome while it still holds its pages, and ends it.
func (s *Scheduler) succeed(t *task) error {
	o := &t.outcome
	for i := range t.row.Mass {
		t.row.Mass[i] /= float64(t.job.Output.Count())
	}
	for i := range t.row.Heads {
		t.row.Heads[i] /= float32(t.job.Output.Count())
	}
	o.Attention, o.MeanHeads = t.row.Mass, t.row.Heads
	if t.job.Inspect {
		parts := t.job.View.Parts
		i := slices.IndexFunc(parts, func(p view.Part) bool { return p.Kind == trace.Commands })
		commands := kvcache.Whole(t.segments[i])
		if i == len(parts)-1 {
			commands.Len = t.row.Sequence.Len
		}
		digest, err := s.cache.Digest(commands)
		if err != nil {
			return err
		}
		o.L1Digest, o.Pools = hex.EncodeToString(digest), pools(s.cache)
	}
	s.end(t, nil)
	return nil
}
