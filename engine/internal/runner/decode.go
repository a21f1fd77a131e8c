package runner

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kvcache"
)

// Row is one sequence of a decode step.
type Row struct {
	Sequence kvcache.Sequence
	Sampling kernels.Sampling
	// Token goes into the step, which replaces it with the next.
	Token int32
	// Logprob is set to that of the next token, after any penalty, if Scored.
	Scored  bool
	Logprob float32
	// Mass, unless nil, has an element for each part of the view. A step adds the part's share of
	// attention, averaged over layers and heads.
	Mass []float64
}

// Decode advances every row by one token, in one step. It allocates nothing.
func (r *Runner) Decode(rows []*Row) error {
	r.begin(kernels.Decode)
	for _, row := range rows {
		token := [1]int32{row.Token}
		if err := r.cache.Extend(&r.plan, &row.Sequence, token[:]); err != nil {
			return err
		}
		r.plan.Sampling = append(r.plan.Sampling, row.Sampling)
	}
	if err := r.run(r.decodeBody); err != nil {
		return err
	}
	heads := r.config.Heads
	if err := r.backend.Read(r.fetched[:r.tokens.Size+4*heads*len(r.plan.Runs)], r.results); err != nil {
		return err
	}
	tokens, mass := kernels.As[int32](r.fetched), kernels.As[float32](r.fetched[r.tokens.Size:])
	for i, row := range rows {
		row.Token = tokens[i]
		for part := range row.Mass {
			for _, share := range mass[(r.plan.Sequences[i].Run+part)*heads:][:heads] {
				row.Mass[part] += float64(share) / float64(heads*r.config.Layers)
			}
		}
		if row.Scored {
			var err error
			if row.Logprob, err = r.logprob(i, row.Token); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Runner) decode() {
	rows := len(r.plan.Tokens)
	r.backend.Zero(r.attention.Mass)
	r.model.Forward(rows, r, true)
	r.backend.Sample(r.tokens, r.project(0, rows))
}
