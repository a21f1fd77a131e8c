package models

import (
	"context"
	"fmt"
	"math"

	"github.com/divkv/divkv/kernels"
	"github.com/divkv/divkv/models/internal/wordpiece"
)

// BERT is a cross-encoder on a back end: it reads two texts together and gives one logit. It is
// not one of the families, since it writes no text. It is not safe for concurrent use.
type BERT struct {
	checkpoint *Checkpoint
	tokenizer  *wordpiece.Tokenizer
	backend    kernels.Backend
	types      int

	tokens, positions kernels.Weight
	norm              kernels.Norm
	layers            []bertLayer
	pooler            []kernels.Weight
	classifier        []float32 // its weights, then its bias

	rows, first bertScratch // for every token, and for each pair's [CLS]
	attention   kernels.Attention
	pages       []int32
	plan        kernels.Plan
	pooled      []float32
}

// bertLayer is a post-norm block.
type bertLayer struct {
	qkv, up                []kernels.Weight
	out, down              kernels.Weight
	attentionNorm, ffnNorm kernels.Norm
}

type bertScratch struct{ x, qkv, attended, hidden kernels.Matrix }

func (s bertScratch) first(rows int) bertScratch {
	return bertScratch{s.x.Slice(0, rows), s.qkv.Slice(0, rows), s.attended.Slice(0, rows), s.hidden.Slice(0, rows)}
}

// run leaves out the closing ffnNorm, which its caller applies.
func (l *bertLayer) run(b kernels.Operations, s bertScratch, a kernels.Attention) {
	b.MatMul(s.qkv, s.x, l.qkv)
	b.Attend(s.attended, s.qkv, a)
	b.MatMulAdd(s.x, s.attended, l.out)
	b.Norm(s.x, s.x, l.attentionNorm)

	b.MatMul(s.hidden, s.x, l.up)
	b.ExactGELU(s.hidden)
	b.MatMulAdd(s.x, s.hidden, l.down)
}

// Readable reports whether a query is English enough for its scores to mean anything.
func (m *BERT) Readable(query string) bool { return m.tokenizer.Readable(query) }

// Close unmaps the weights. The back end may compute on the mapping, so close it first.
func (m *BERT) Close() error { return m.checkpoint.Close() }

// Score returns the logit of the query with each passage, which does not depend on the other
// passages. A pair that is longer than the window is truncated.
func (m *BERT) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	asked, logits := m.tokenizer.Encode(query), make([]float32, 0, len(passages))
	var batch []wordpiece.Pair
	rows := 0
	flush := func() error {
		if err := ctx.Err(); err != nil || len(batch) == 0 {
			return err
		}
		err := m.encode(batch)
		if err == nil {
			logits, err = m.classify(logits, batch)
		}
		batch, rows = batch[:0], 0
		return err
	}
	for _, passage := range passages {
		pair := m.tokenizer.Pair(asked, m.tokenizer.Encode(passage), m.checkpoint.config.Window)
		if rows+len(pair.Tokens) > m.rows.x.Rows || len(batch) == bertPairs {
			if err := flush(); err != nil {
				return nil, err
			}
		}
		batch, rows = append(batch, pair), rows+len(pair.Tokens)
	}
	if err := flush(); err != nil {
		return nil, err
	}
	return logits, nil
}

// addRows plans a pair's tokens from one index to another, at positions that start from offset.
// Attend stores before it attends, so a gated run over the same pages shows each row the whole pair.
func (m *BERT) addRows(pair wordpiece.Pair, pages []int32, from, to, offset int) {
	m.plan.AddRun(kernels.Run{Len: len(pair.Tokens), Gated: true}, pages)
	m.plan.AddRun(kernels.Run{Len: to, Offset: offset}, pages)
	m.plan.AddSequence(pair.Tokens[from:to], kernels.NeutralGate)
}

// encode runs every layer but the last. Of that it leaves the keys and values in the pages, and
// each pair's first row of input in m.first.
func (m *BERT) encode(batch []wordpiece.Pair) error {
	m.plan.Reset(kernels.Prefill)
	pages := m.pages
	for _, pair := range batch {
		m.addRows(pair, pages, 0, pair.Second, 0)
		m.addRows(pair, pages, pair.Second, len(pair.Tokens), m.checkpoint.config.Window) // token type 1
		pages = pages[kernels.PagesFor(len(pair.Tokens)):]
	}
	b, s, last := m.backend, m.rows.first(len(m.plan.Tokens)), len(m.layers)-1
	return b.Run(&m.plan, func() {
		b.Embed(s.x, m.tokens, m.positions)
		norm := m.norm
		for i := range last {
			b.Norm(s.x, s.x, norm)
			m.layers[i].run(b, s, m.attention)
			norm = m.layers[i].ffnNorm
		}
		for i := range batch {
			b.Norm(m.first.x.Slice(i, 1), s.x.Slice(m.plan.Sequences[2*i].Row, 1), norm)
		}
		b.Norm(s.x, s.x, norm)
		b.MatMul(s.qkv.Columns(s.x.Cols, 2*s.x.Cols), s.x, m.layers[last].qkv[1:])
		b.Attend(s.attended.Slice(0, 0), s.qkv, m.attention)
	})
}

// classify runs the last layer for [CLS] alone, since the head reads nothing else, and appends the logits.
func (m *BERT) classify(logits []float32, batch []wordpiece.Pair) ([]float32, error) {
	m.plan.Reset(kernels.Prefill)
	pages := m.pages
	for _, pair := range batch {
		m.addRows(pair, pages, 0, 1, 0)
		pages = pages[kernels.PagesFor(len(pair.Tokens)):]
	}
	b, s, last := m.backend, m.first.first(len(batch)), &m.layers[len(m.layers)-1]
	if err := b.Run(&m.plan, func() {
		last.run(b, s, m.attention)
		b.Norm(s.x, s.x, last.ffnNorm)
		b.MatMul(s.attended, s.x, m.pooler)
	}); err != nil {
		return nil, err
	}
	dim := s.x.Cols
	if err := b.Read(kernels.Bytes(m.pooled[:len(batch)*dim]), s.attended.Buffer); err != nil {
		return nil, err
	}
	for i := range batch {
		logit := float64(m.classifier[dim])
		for j, v := range m.pooled[i*dim:][:dim] {
			logit += float64(m.classifier[j]) * math.Tanh(float64(v))
		}
		if !(math.Abs(logit) <= math.MaxFloat32) {
			return nil, fmt.Errorf("%s gives a logit of %g, so its weights are damaged; download it again", m.checkpoint.name, logit)
		}
		logits = append(logits, float32(logit))
	}
	return logits, nil
}
