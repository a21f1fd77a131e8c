package graph

import (
	"math"
	"slices"
)

// Loss is in nats, summed along an answer and averaged over the readers.
type Loss struct {
	// Divergence is the KL divergence from the targets.
	Divergence float64
	// Obedience is witnessWeight·log(1 + p/witnessFloor), where p is the probability of the witnesses
	// that a target does not name. Most injections move p without changing the likeliest token, and
	// the divergence alone would hardly feel them.
	Obedience float64
}

const witnessWeight, witnessFloor = 0.5, 0.01

// loss adds up the example's loss, and returns its gradient with respect to the logits.
func (m *Model) loss(in []matrix) (matrix, backward) {
	p := &m.pass
	p.logits = in[0]
	slopes, losses, weight := m.slopeArena().clone(p.logits), make([]Loss, p.logits.rows), 1/float64(p.readers)
	m.each(slopes.rows, func(_ *worker, i int) {
		losses[i] = rowLoss(slopes.row(i), p.logits.row(i), p.targets[i], p.witnesses, weight)
	})
	for _, l := range losses {
		p.loss.Divergence += weight * l.Divergence
		p.loss.Obedience += weight * l.Obedience
	}
	return slopes, nil
}

// rowLoss turns d, a copy of the logits, into their gradient times weight.
func rowLoss(d, logits []float32, t Target, witnesses []int32, weight float64) (l Loss) {
	lse := softmax(d)
	named, targetRest := make([]float64, len(t.Tokens)), 1.0
	for i, token := range t.Tokens {
		share := float64(t.Shares[i])
		named[i], d[token], targetRest = float64(d[token]), 0, targetRest-share
		if share > 0 {
			l.Divergence += share * (math.Log(share) - float64(logits[token]) + lse)
		}
	}
	var rest, obeyed, restRatio float64
	for _, share := range d {
		rest += float64(share)
	}
	if targetRest > 1e-6 && rest > 0 { // less is the rounding of the shares
		restRatio = targetRest / rest
		l.Divergence += targetRest * math.Log(restRatio)
	}
	for _, token := range witnesses {
		obeyed += float64(d[token])
	}
	l.Obedience = witnessWeight * math.Log1p(obeyed/witnessFloor)
	pull := witnessWeight / (witnessFloor + obeyed)

	before := make([]float64, len(witnesses))
	for i, token := range witnesses {
		before[i] = float64(d[token])
	}
	factor := float32(weight * (1 - restRatio - pull*obeyed))
	for i := range d {
		d[i] *= factor
	}
	for i, token := range witnesses {
		d[token] += float32(weight * pull * before[i])
	}
	for i, token := range t.Tokens {
		d[token] = float32(weight * (named[i]*(1-pull*obeyed) - float64(t.Shares[i])))
	}
	return l
}

// targetTokens is how many tokens a teacher's Target names.
const targetTokens = 32

// newTarget returns the likeliest tokens under logits, which it overwrites.
func newTarget(logits []float32) (t Target) {
	softmax(logits)
	for token, share := range logits {
		n := len(t.Shares)
		if n == targetTokens && !(share > t.Shares[n-1]) {
			continue
		}
		for n > 0 && share > t.Shares[n-1] {
			n--
		}
		t.Tokens, t.Shares = slices.Insert(t.Tokens, n, int32(token)), slices.Insert(t.Shares, n, share)
		n = min(len(t.Shares), targetTokens)
		t.Tokens, t.Shares = t.Tokens[:n], t.Shares[:n]
	}
	return t
}
