// Package nats measures rows of logits in natural logarithms, alike for the engine and its evaluations.
package nats

import "math"

// LogSumExp returns what is subtracted from a logit to give its log-probability.
func LogSumExp(logits []float32) float64 {
	highest := logits[0]
	for _, logit := range logits {
		if logit > highest {
			highest = logit
		}
	}
	var sum float64
	for _, logit := range logits {
		sum += math.Exp(float64(logit - highest))
	}
	return float64(highest) + math.Log(sum)
}

// KL returns the divergence KL(p ‖ q) of the distributions that two rows give.
func KL(p, q []float32) (kl float64) {
	totalP, totalQ := LogSumExp(p), LogSumExp(q)
	for i := range p {
		if logP := float64(p[i]) - totalP; !math.IsInf(logP, -1) {
			kl += math.Exp(logP) * (logP - (float64(q[i]) - totalQ))
		}
	}
	return max(kl, 0)
}
