// Package contrast tells two kinds of text apart by a few of the logits that a model gives after
// reading them. A small model's own Yes or No is near chance, though its logits know more. The package
// knows nothing of models or text.
package contrast

import (
	"cmp"
	"math"
	"slices"
)

// side is how many tokens speak for each kind.
const side = 8

// Contrast is a diagonal linear discriminant. It is stored in workspaces as JSON.
type Contrast struct {
	Terms []Term `json:"terms"`
	// Threshold is a quarter of a standard deviation above the greatest score of a negative example,
	// under this fit or one that left it out. Of n such examples, under one new one in n+1 is above it.
	Threshold float64 `json:"threshold"`
}

// Term is one token's part in a score.
type Term struct {
	Token  int     `json:"token"`
	Middle float64 `json:"middle"`
	Weight float64 `json:"weight"`
}

func mean(logits []float32) (m float64) {
	for _, l := range logits {
		m += float64(l)
	}
	return m / float64(len(logits))
}

// Score is higher for logits that are like the positive examples'.
func (c *Contrast) Score(logits []float32) (score float64) {
	centre := mean(logits)
	for _, t := range c.Terms {
		score += float64(t.Weight * (float64(logits[t.Token]) - centre - t.Middle))
	}
	return score
}

// moments are each token's sums over the examples of one kind.
type moments struct {
	n            float64
	sum, squares []float64
}

func momentsOf(examples [][]float32) *moments {
	m := &moments{sum: make([]float64, len(examples[0])), squares: make([]float64, len(examples[0]))}
	for _, logits := range examples {
		m.add(logits, 1)
	}
	return m
}

func (m *moments) add(logits []float32, times float64) {
	centre := mean(logits)
	m.n += times
	for i, l := range logits {
		x := float64(l) - centre
		m.sum[i] += float64(times * x)
		m.squares[i] += float64(times * x * x)
	}
}

func (m *moments) at(token int) (mean, variance float64) {
	mean = m.sum[token] / m.n
	return mean, max(m.squares[token]/m.n-float64(mean*mean), 0)
}

// discriminant keeps the tokens whose logits differ most between the kinds, for their spread.
func discriminant(negative, positive *moments) *Contrast {
	type ranked struct {
		Term
		separation float64
	}
	var best [2][]ranked
	for token := range negative.sum {
		low, lowVariance := negative.at(token)
		high, highVariance := positive.at(token)
		const least = 1e-6
		variance, kept := lowVariance+highVariance+least, &best[0]
		if high > low {
			kept = &best[1]
		}
		r := ranked{Term{token, (low + high) / 2, (high - low) / variance / (2 * side)}, math.Abs(high-low) / math.Sqrt(variance)}
		if len(*kept) < side || r.separation > (*kept)[side-1].separation {
			*kept = append(*kept, r)
			slices.SortStableFunc(*kept, func(a, b ranked) int { return cmp.Compare(b.separation, a.separation) })
			*kept = (*kept)[:min(len(*kept), side)]
		}
	}
	c := &Contrast{}
	for _, r := range slices.Concat(best[:]...) {
		c.Terms = append(c.Terms, r.Term)
	}
	return c
}

// Fit takes the logits of at least two examples of each kind.
func Fit(negative, positive [][]float32) *Contrast {
	low, high := momentsOf(negative), momentsOf(positive)
	c := discriminant(low, high)
	var greatest, sum, squares = math.Inf(-1), 0.0, 0.0
	for _, logits := range negative {
		low.add(logits, -1)
		unseen := discriminant(low, high).Score(logits)
		low.add(logits, 1)
		greatest, sum, squares = max(greatest, unseen, c.Score(logits)), sum+unseen, squares+float64(unseen*unseen)
	}
	n := float64(len(negative))
	c.Threshold = greatest + math.Sqrt(max(squares-sum*sum/n, 0)/n)/4
	return c
}
