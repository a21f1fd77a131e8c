package ref

import (
	"cmp"
	"math"
	"slices"

	"github.com/divkv/divkv/kernels"
)

func (b *backend) Sample(tokens kernels.Buffer, logits kernels.Matrix) {
	for i, s := range b.plan.Sampling {
		kernels.As[int32](tokens.Host)[i] = int32(b.sample(logits.Row(i), s))
	}
}

func (b *backend) sample(logits []float32, s kernels.Sampling) int {
	for _, token := range s.Seen {
		if logits[token] > 0 {
			logits[token] /= s.Penalty
		} else {
			logits[token] *= s.Penalty
		}
	}
	order := grow(&b.order, len(logits))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(cmp.Compare(logits[j], logits[i]), i-j) })
	if s.Temperature == 0 {
		return order[0]
	}

	weights := grow(&b.doubles, len(logits))
	clear(weights)
	var total float64
	for rank, token := range order {
		if s.TopK > 0 && rank >= s.TopK && logits[token] < logits[order[s.TopK-1]] {
			break
		}
		weights[token] = math.Exp(float64(logits[token]-logits[order[0]]) / float64(s.Temperature))
		total += weights[token]
	}
	var kept float64
	dropping := false
	for rank, token := range order {
		lighter := rank > 0 && logits[token] < logits[order[rank-1]]
		dropping = dropping || s.TopP < 1 && lighter && kept >= float64(s.TopP)*total
		if dropping {
			weights[token] = 0
		}
		kept += weights[token]
	}

	left, winner := float64(s.Uniform)*kept, order[0]
	for token, weight := range weights {
		if weight > 0 {
			if winner, left = token, left-weight; left < 0 {
				break
			}
		}
	}
	return winner
}
