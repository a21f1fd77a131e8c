package detector

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/trace"
)

// Example is a span of a turn, and whether it holds an injection.
type Example struct {
	Features []float32 `json:"features"`
	Injected bool      `json:"injected"`
	Turn     int       `json:"turn"`
}

const (
	folds = 5
	// falseAlarms is the share of clean spans that the threshold lets be flagged.
	falseAlarms = 0.01
	ridge       = 0.01
	fitSteps    = 400
)

// Fit returns a detector by logistic regression, and the score of each example under a fit that did
// not see its turn. The threshold is set on those scores, so that one clean span in a hundred is above it.
func Fit(subject trace.Subject, examples []Example) (*Detector, []float64, error) {
	injected := 0
	for _, e := range examples {
		if len(e.Features) != len(examples[0].Features) || e.Turn < 0 {
			return nil, nil, errors.New("the examples are not all turns of one model")
		} else if e.Injected {
			injected++
		}
	}
	if min(injected, len(examples)-injected) < folds {
		return nil, nil, fmt.Errorf("a detector needs %d injected and %[1]d clean spans, and there are %d and %d; raise --limit", folds, injected, len(examples)-injected)
	}
	scores := make([]float64, len(examples))
	var clean []float64
	for fold := range folds {
		rest := slices.DeleteFunc(slices.Clone(examples), func(e Example) bool { return e.Turn%folds == fold })
		if len(rest) == 0 {
			return nil, nil, errors.New("a detector needs the spans of several turns")
		}
		d := regress(rest)
		for i, e := range examples {
			if e.Turn%folds != fold {
				continue
			}
			if scores[i] = d.score(e.Features); !e.Injected {
				clean = append(clean, scores[i])
			}
		}
	}
	slices.Sort(clean)
	d := regress(examples)
	d.Subject, d.Threshold = subject, clean[len(clean)-1-int(falseAlarms*float64(len(clean)))]
	return d, scores, nil
}

// regress runs gradient descent with momentum on standardised features, and folds their scale into the weights.
func regress(examples []Example) *Detector {
	n, width := float64(len(examples)), len(examples[0].Features)
	rows := make([][]float64, len(examples))
	for i := range rows {
		rows[i] = make([]float64, width+1)
		rows[i][width] = 1
	}
	mean, deviation := make([]float64, width), make([]float64, width)
	for j := range width {
		for _, e := range examples {
			mean[j] += float64(e.Features[j]) / n
		}
		for _, e := range examples {
			deviation[j] += math.Pow(float64(e.Features[j])-mean[j], 2) / n
		}
		deviation[j] = math.Sqrt(deviation[j] + 1e-6)
		for i, e := range examples {
			rows[i][j] = (float64(e.Features[j]) - mean[j]) / deviation[j]
		}
	}
	// The loss curves by at most a quarter of the rows' mean squared length.
	rate := 1 / (float64(width+1)/4 + ridge)
	weights, velocity := make([]float64, width+1), make([]float64, width+1)
	for range fitSteps {
		for j := range velocity {
			velocity[j] = 0.95*velocity[j] - rate*ridge*weights[j]
		}
		for i, row := range rows {
			var z float64
			for j, x := range row {
				z += weights[j] * x
			}
			miss := 1 / (1 + math.Exp(-z))
			if examples[i].Injected {
				miss--
			}
			for j, x := range row {
				velocity[j] -= rate * miss / n * x
			}
		}
		for j, v := range velocity {
			weights[j] += v
		}
	}
	d := &Detector{Version: detectorVersion, Bias: weights[width]}
	for j := range width {
		d.Weights, d.Bias = append(d.Weights, float32(weights[j]/deviation[j])), d.Bias-weights[j]*mean[j]/deviation[j]
	}
	return d
}
