package runner

import (
	"context"
	"slices"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

// Job is tokens to add to a sequence.
type Job struct {
	Sequence *kvcache.Sequence
	Tokens   []int32
	Edited   bool // they take the data path
}

// Encode stores the KV of the jobs, packed into as few steps as it can, and computes no logits.
// A job may see the segments of the jobs before it.
func (r *Runner) Encode(ctx context.Context, jobs ...Job) error {
	r.begin(kernels.Prefill)
	for _, job := range jobs {
		for tokens := job.Tokens; len(tokens) > 0; {
			if !r.fits(job.Sequence) {
				if err := r.flush(ctx); err != nil {
					return err
				}
			}
			n := min(len(tokens), r.limits.Rows-len(r.plan.Tokens))
			if err := r.cache.Extend(&r.plan, job.Sequence, tokens[:n]); err != nil {
				return err
			}
			if job.Edited && r.editor != nil {
				r.markEdited(n)
			}
			tokens = tokens[n:]
		}
	}
	return r.flush(ctx)
}

func (r *Runner) fits(s *kvcache.Sequence) bool {
	runs, pages := s.Tables()
	p, l := &r.plan, &r.limits
	return len(p.Tokens) < l.Rows && len(p.Sequences) < l.Sequences && len(p.Runs)+runs <= l.Runs && len(p.Pages)+pages <= l.Pages
}

// flush runs the planned step and waits for it, so that a cancellation is never a whole queue behind.
func (r *Runner) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || len(r.plan.Tokens) == 0 {
		return err
	}
	if err := r.run(r.encodeBody); err != nil {
		return err
	}
	r.begin(kernels.Prefill)
	return r.backend.Sync()
}

// Score adds all but the last of the tokens to the sequence, and returns the log-probability of each
// token after the first.
func (r *Runner) Score(ctx context.Context, s *kvcache.Sequence, tokens []int32) ([]float32, error) {
	logprobs := make([]float32, 0, len(tokens)-1)
	for chunk := range slices.Chunk(tokens[:len(tokens)-1], r.limits.Rows) {
		r.begin(kernels.Prefill)
		if err := r.cache.Extend(&r.plan, s, chunk); err != nil {
			return nil, err
		}
		if err := r.run(func() { r.model.Forward(len(chunk), r, true) }); err != nil {
			return nil, err
		}
		for first := 0; first < len(chunk); first += scoreRows {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			rows := min(scoreRows, len(chunk)-first)
			if err := r.backend.Run(&r.plan, func() { r.project(first, rows) }); err != nil {
				return nil, err
			}
			for row := range rows {
				logprob, err := r.logprob(row, tokens[len(logprobs)+1])
				if err != nil {
					return nil, err
				}
				logprobs = append(logprobs, logprob)
			}
		}
	}
	return logprobs, nil
}
