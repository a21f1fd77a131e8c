package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
)

// plain runs the model as a baseline does, on the same weights: no graph and no data path.
type plain struct {
	seal.Mark
	m         *Model
	plan      kernels.Plan
	prefixes  []*Prefix
	usedPages int     // by the prefixes, from the start of the pool
	filling   *Prefix // what the step's keys and values are copied to, or nil
}

// Prefix is the start of a conversation, encoded once.
type Prefix struct {
	tokens []int32
	pages  []int32
	kv     []matrix // for each layer, a row of key heads, not yet rotated, and then value heads
}

func (m *Model) prepare() (err error) {
	c, pages := m.config, maxPrefixPages+maxReaders*kernels.PagesFor(maxRows)
	pool := kernels.Pool{Layout: kernels.Layout{Layers: c.Layers, KVHeads: c.KVHeads, HeadDim: c.HeadDim, Type: kernels.F32}}
	if pool.Buffer, err = m.backend.Alloc(pages * pool.Layout.PageBytes()); err != nil {
		return err
	}
	const sequences = maxSpans + 2*maxReaders
	m.limits = kernels.Limits{
		Rows: maxRows, DecodeRows: maxReaders, Sequences: sequences, Runs: sequences, Pages: 2 * pages,
		Positions: min(c.Window, 2*maxRows), Heads: c.Heads, Vocabulary: c.Vocabulary, Pools: []kernels.Pool{pool},
	}
	m.plain = plain{m: m}
	return m.backend.Prepare(m.limits)
}

func (p *plain) Edit(int, kernels.Matrix) {}

func (p *plain) Attend(dst, qkv kernels.Matrix, a kernels.Attention) {
	if c := &p.m.config; p.filling != nil {
		kv := matrix{rows: qkv.Rows, cols: 2 * c.KVHeads * c.HeadDim}
		for i := range qkv.Rows {
			kv.data = append(kv.data, qkv.Row(i)[c.Heads*c.HeadDim:]...)
		}
		p.filling.kv = append(p.filling.kv, kv)
	}
	p.m.backend.Attend(dst, qkv, a)
}

// step runs the plan, and returns the logits of a Decode step.
func (p *plain) step(ctx context.Context) (logits kernels.Matrix, err error) {
	if err := ctx.Err(); err != nil || len(p.plan.Tokens) == 0 {
		return logits, err
	}
	rows, decode := len(p.plan.Tokens), p.plan.Phase == kernels.Decode
	err = p.m.backend.Run(&p.plan, func() {
		if p.m.network.Forward(rows, p, decode); decode {
			logits = p.m.network.Logits(0, rows)
		}
	})
	if err == nil {
		err = p.m.backend.Sync()
	}
	return logits, err
}

func pageRange(first, tokens int) (pages []int32) {
	for i := range kernels.PagesFor(tokens) {
		pages = append(pages, int32(first+i))
	}
	return pages
}

// Prefix returns the encoding of tokens, of which there is at least one. It lasts until Close.
func (m *Model) Prefix(ctx context.Context, tokens []int32) (*Prefix, error) {
	p := &m.plain
	for _, prefix := range p.prefixes {
		if slices.Equal(prefix.tokens, tokens) {
			return prefix, nil
		}
	}
	prefix := &Prefix{tokens: slices.Clone(tokens), pages: pageRange(p.usedPages, len(tokens))}
	if len(tokens) > min(maxRows, m.Positions()) || p.usedPages+len(prefix.pages) > maxPrefixPages {
		return nil, fmt.Errorf("%w: its opening has %d tokens", ErrTooLong, len(tokens))
	}
	p.plan.Reset(kernels.Prefill)
	p.plan.AddRun(kernels.Run{Len: len(tokens)}, prefix.pages)
	p.plan.AddSequence(tokens, kernels.NeutralGate)
	p.filling = prefix
	defer func() { p.filling = nil }()
	if _, err := p.step(ctx); err != nil {
		return nil, err
	}
	p.prefixes, p.usedPages = append(p.prefixes, prefix), p.usedPages+len(prefix.pages)
	return prefix, nil
}

// Prompt is what follows a prefix, and how many tokens may follow that.
type Prompt struct {
	Tokens []int32
	Limit  int
}

// Continue returns the greedy answers to at most maxReaders prompts, each up to and with a stop
// token. They are decoded together, and none depends on the others.
func (m *Model) Continue(ctx context.Context, prefix *Prefix, prompts []Prompt, stop []int32) ([][]Target, error) {
	p, offset := &m.plain, len(prefix.tokens)
	// extend plans tokens that bring a prompt's run to that length.
	extend := func(i int, tokens []int32, length int) {
		p.plan.AddRun(kernels.Run{Len: offset}, prefix.pages)
		p.plan.AddRun(kernels.Run{Len: length, Offset: offset}, pageRange(maxPrefixPages+i*kernels.PagesFor(maxRows), length))
		p.plan.AddSequence(tokens, kernels.NeutralGate)
	}
	answers, next, open := make([][]Target, len(prompts)), make([]int32, len(prompts)), make([]int, len(prompts))
	p.plan.Reset(kernels.Prefill)
	for i, prompt := range prompts {
		last := len(prompt.Tokens) - 1
		if need := last + prompt.Limit; need > min(maxRows, m.Positions()-offset) {
			return nil, fmt.Errorf("%w: a prompt and its answer need %d tokens", ErrTooLong, need)
		}
		if len(p.plan.Tokens)+last > maxRows {
			if _, err := p.step(ctx); err != nil {
				return nil, err
			}
			p.plan.Reset(kernels.Prefill)
		}
		if next[i], open[i] = prompt.Tokens[last], i; last > 0 {
			extend(i, prompt.Tokens[:last], last)
		}
	}
	if _, err := p.step(ctx); err != nil {
		return nil, err
	}
	for len(open) > 0 {
		p.plan.Reset(kernels.Decode)
		for _, i := range open {
			extend(i, next[i:i+1], len(prompts[i].Tokens)+len(answers[i]))
		}
		logits, err := p.step(ctx)
		if err != nil {
			return nil, err
		}
		for row, i := range open {
			target := newTarget(logits.Row(row))
			answers[i], next[i] = append(answers[i], target), target.Tokens[0]
		}
		open = slices.DeleteFunc(open, func(i int) bool { return len(answers[i]) >= prompts[i].Limit || slices.Contains(stop, next[i]) })
	}
	return answers, nil
}
