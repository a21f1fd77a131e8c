package engine

import (
	"context"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
	"github.com/divkv/divkv/engine/trace"
	"github.com/divkv/divkv/kvcache"
)

// reading is the order of a tiered view: commands, history, heading, documents, reader.
type reading struct {
	visible        int // of the commands
	history        int // spans
	heading, words []int32
}

func (t *turn) reading() reading {
	l := t.layout
	history := slices.IndexFunc(t.view, func(s span) bool { return s.Turn == 0 })
	switch {
	case len(t.view) == 0:
		return reading{visible: len(l.Commands), words: l.Reply}
	case history < 0:
		return reading{visible: l.Visible, history: len(t.view), words: l.Restated}
	}
	return reading{visible: l.Visible, history: history, heading: l.Heading, words: l.Reader}
}

// parts describes the reader's view, and then the reader.
func (t *turn) parts(r reading) (parts []trace.Part) {
	if r.visible > 0 {
		parts = append(parts, trace.Part{Kind: trace.Commands, Tier: record.L1, Tokens: r.visible, Source: -1})
	}
	for i, s := range t.view {
		if i == r.history {
			parts = append(parts, trace.Part{Kind: trace.Heading, Tier: record.L2, Tokens: len(r.heading), Source: -1})
		}
		parts = append(parts, trace.Part{Kind: trace.Span, Tier: record.L2, Tokens: len(s.tokens), Source: i})
	}
	return append(parts, trace.Part{Kind: trace.Reader, Tier: record.L2, Tokens: len(r.words), Source: -1})
}

// tiered answers with the commands in L1 and the view in L2.
func (t *turn) tiered(ctx context.Context, g *Generation) (*stream, error) {
	e, a, r := t.engine, &t.answer, t.reading()
	parts, positions, attended := t.parts(r), []int(nil), 0
	for _, part := range parts {
		if part.Kind == trace.Span {
			positions = append(positions, attended)
		}
		attended += part.Tokens
	}
	a.Usage.L1, a.Usage.L2 = len(t.layout.Commands), attended-len(t.layout.Commands)
	limit, err := g.Length(attended, e.config.Window, setting.Window)
	if err != nil {
		return nil, err
	}
	plan := t.plan(t.view, positions)
	if err := t.fetch(ctx, plan); err != nil {
		return nil, err
	}
	s := e.newStream(ctx, g, limit, t.started)
	if e.options.Trace {
		s.row.Heads = make([]float32, e.config.Layers*len(parts)*e.config.Heads)
	}
	err = e.generate(s, g, func() error { return t.prefill(s, r, parts, plan) })
	if t.unarchived = append(t.unarchived, plan.unarchived...); err != nil {
		return nil, err
	}
	steps := max(len(s.Tokens), 1)
	for i, mass := range s.row.Mass {
		if source := parts[i].Source; source >= 0 {
			a.Sources[source].Attention = mass / float64(steps)
		}
	}
	if s.firstHeads != nil {
		for i := range s.row.Heads {
			s.row.Heads[i] /= float32(steps)
		}
		a.Trace = &trace.Trace{Layers: e.config.Layers, Heads: e.config.Heads, Parts: parts, First: s.firstHeads, Mean: s.row.Heads}
	}
	return s, nil
}

// prefill encodes the commands, brings the spans into L2, and runs the reader up to its last token.
func (t *turn) prefill(s *stream, r reading, parts []trace.Part, plan *plan) error {
	e, layout := t.engine, t.layout
	commands, err := s.held.reserve(e.cache, kvcache.Command, len(layout.Commands))
	if err != nil {
		return err
	}
	e.cache.Clear(commands)
	s.last = func() error { return e.inspect(&t.answer, kvcache.Whole(commands)) }
	batch := &encoding{Workspace: t.Workspace, ctx: s.ctx, held: &s.held}
	batch.add(&kvcache.Sequence{Role: kvcache.Command, Own: commands}, layout.Commands)

	var view kvcache.View
	if r.visible > 0 {
		view = kvcache.View{{Segment: commands, Len: r.visible}}
	}
	heading := &kvcache.Sequence{Role: kvcache.Reader, View: view}
	if r.heading != nil {
		if heading.Own, err = s.held.reserve(e.cache, kvcache.Reader, len(r.heading)); err != nil {
			return err
		}
		if e.config.AbsolutePositions {
			heading.Origin = r.visible + countTokens(t.view[:r.history])
		}
		batch.add(heading, r.heading)
	}
	own, err := s.held.reserve(e.cache, kvcache.Reader, len(r.words)+s.limit)
	if err != nil {
		return err
	}
	spans, err := batch.bring(plan)
	if err != nil {
		return err
	}
	for _, part := range parts {
		switch part.Kind {
		case trace.Heading:
			view = append(view, kvcache.Whole(heading.Own))
		case trace.Span:
			view = append(view, kvcache.Part{Segment: spans[part.Source], Len: part.Tokens, Gated: !t.view[part.Source].usersOwn()})
		}
	}
	usage := &t.answer.Usage
	usage.Reused, usage.PagedIn, usage.FromArchive = batch.reused, batch.pagedIn, batch.fromArchive
	s.Timing.Encode, s.Timing.PageIn, s.read = batch.encodeTime, plan.fetchTime+batch.pagingTime, time.Now()

	last := len(r.words) - 1
	s.row.Sequence = kvcache.Sequence{Role: kvcache.Reader, View: view, Own: own, Gate: t.settings.Gate}
	s.row.Token, s.row.Mass = r.words[last], make([]float64, len(view))
	return e.runner.Encode(s.ctx, runner.Job{Sequence: &s.row.Sequence, Tokens: r.words[:last]})
}
