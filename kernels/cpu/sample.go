package cpu

import (
	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/kernels/cpu/internal/sample"
	"github.com/divkv/divkv/kernels/cpu/internal/vector"
)

// sampling is the task of Sample. A chunk is one row.
type sampling struct {
	samplers []*sample.Sampler // one for each worker

	tokens []int32
	logits kernels.Matrix
	how    []kernels.Sampling
}

func (s *sampling) prepare(unit vector.Unit, workers, vocabulary int) {
	s.samplers = make([]*sample.Sampler, workers)
	for i := range s.samplers {
		s.samplers[i] = sample.New(unit, vocabulary)
	}
}

func (b *backend) Sample(tokens kernels.Buffer, logits kernels.Matrix) {
	s := &b.sampling
	s.tokens, s.logits, s.how = kernels.As[int32](tokens.Host), logits, b.plan.Sampling
	b.team.Run(len(s.how), s)
}

func (s *sampling) Do(worker, row int) {
	s.tokens[row] = s.samplers[worker].Choose(s.logits.Row(row), &s.how[row])
}
