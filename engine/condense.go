package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/record"
)

const (
	summarising   = "Summarise the documents in one or two sentences."
	summaryTokens = 64
	// probeTokens is how much of a summary shows where the model looks.
	probeTokens = 32
)

// Summarise has the model write a document's summary from an even sample of it. One that invents a
// name, number or quotation is an error, and the summary stays as it was.
func (w *Workspace) Summarise(ctx context.Context, id record.ID) (record.Record, error) {
	if w.engine == nil {
		return record.Record{}, errNoModel
	}
	return only(w.write(ctx, func(l *ledger.Writer) (change ledger.Change, err error) {
		d, err := w.ledger.Document(ctx, id)
		if err != nil {
			return change, err
		}
		sample := ledger.Spread(d.Spans, min(max(w.dataTokens/w.settings.Span, 1), maxSpans(w.settings.L2)))
		a, err := w.consult(ctx, summarising, w.newSpans(sample), Generation{MaxTokens: summaryTokens})
		if err != nil {
			return change, err
		}
		sentences := prose.Sentences(a.Text)
		if a.Finish == FinishLength && len(sentences) > 1 {
			sentences = sentences[:len(sentences)-1]
		}
		summary := strings.Join(strings.Fields(strings.Join(sentences, " ")), " ")
		if invented := prose.Missing(summary, d.Text); len(invented) > 0 || summary == "" {
			return change, fmt.Errorf("the model's summary of %s was rejected: it is empty, or has names, numbers or quotations that the text lacks (%d)", id, len(invented))
		}
		return l.SetSummary(ctx, id, summary)
	}))
}

// Condensation is a denser record, and what it cost.
type Condensation struct {
	Record record.Record `json:"record"`
	// Kept is the share of the original's tokens, and Facts that of its names, numbers and quotations.
	Kept  float64 `json:"kept"`
	Facts float64 `json:"facts"`
	// Agreement is how often the model, given the denser text, picks the next token of its own summary
	// of the original. KL is the divergence along that summary, in nats a token.
	Agreement float64 `json:"agreement"`
	KL        float64 `json:"kl"`
}

// Condense derives a denser document, by dropping from each span the sentences that draw least
// attention while the model summarises it, until about the share keep is left. The original stays.
func (w *Workspace) Condense(ctx context.Context, id record.ID, keep float64) (c Condensation, err error) {
	if !(keep > 0 && keep < 1) {
		return c, fmt.Errorf("the share to keep must be above 0 and below 1, not %g", keep)
	}
	if w.engine == nil {
		return c, errNoModel
	}
	c.Record, err = only(w.write(ctx, func(l *ledger.Writer) (change ledger.Change, err error) {
		d, err := w.ledger.Document(ctx, id)
		if err != nil {
			return change, err
		}
		var kept []string
		steps := 0
		for i, s := range d.Spans {
			denser, n, err := w.condense(ctx, s, keep, &c)
			if err != nil {
				return change, err
			}
			kept, steps = append(kept, denser), steps+n
			w.engine.options.Progress(Progress{Task: "condensing", Done: int64(i + 1), Total: int64(len(d.Spans))})
		}
		f := ledger.Fidelity{Agreement: c.Agreement / float64(steps), KL: c.KL / float64(steps)}
		change, err = l.Condense(ctx, d, kept, &f)
		c.Kept, c.Facts, c.Agreement, c.KL = f.Kept, f.Facts, f.Agreement, f.KL
		return change, err
	}))
	return c, err
}

// condense shortens one span, and adds the agreement and divergence of so many steps to c.
func (w *Workspace) condense(ctx context.Context, s record.Span, keep float64, c *Condensation) (denser string, steps int, err error) {
	var original [][]float32
	summary, err := w.consult(ctx, summarising, []span{w.scratch(s.Text)}, Generation{MaxTokens: probeTokens, Choose: func(logits []float32, sampled int32) int32 {
		original = append(original, slices.Clone(logits))
		return sampled
	}})
	if err != nil {
		return "", 0, err
	}
	follow := func(view []span, see func(step int, logits []float32, sampled int32)) (*Answer, error) {
		step := -1
		return w.consult(ctx, summarising, view, Generation{MaxTokens: len(summary.Tokens), Choose: func(logits []float32, sampled int32) int32 {
			step++
			see(step, logits, sampled)
			return summary.Tokens[step]
		}})
	}

	// A view has room for only so many parts, so short sentences go together.
	var view []span
	sentences := prose.Sentences(s.Text)
	for group := range slices.Chunk(sentences, 1+len(sentences)/16) {
		view = append(view, w.scratch(strings.Join(group, " ")))
	}
	read, err := follow(view, func(int, []float32, int32) {})
	if err != nil {
		return "", 0, err
	}
	order := make([]int, len(view))
	for i := range order {
		order[i] = i
	}
	density := func(i int) float64 { return read.Sources[i].Attention / float64(len(view[i].tokens)) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(density(b), density(a)) })
	n := 1
	for left := int(keep*float64(countTokens(view))) - len(view[order[0]].tokens); n < len(order) && left >= len(view[order[n]].tokens)/2; n++ {
		left -= len(view[order[n]].tokens)
	}
	var kept []string
	for _, i := range slices.Sorted(slices.Values(order[:n])) {
		kept = append(kept, view[i].Text)
	}
	denser = strings.Join(kept, " ")

	_, err = follow([]span{w.scratch(denser)}, func(step int, logits []float32, sampled int32) {
		if sampled == summary.Tokens[step] {
			c.Agreement++
		}
		p, q := runner.LogSumExp(original[step]), runner.LogSumExp(logits)
		for token, logit := range original[step] {
			logP := float64(logit) - p
			c.KL += math.Exp(logP) * (logP - float64(logits[token]) + q)
		}
	})
	return denser, len(summary.Tokens), err
}
