package engine

import (
	"context"
	"time"

	"github.com/divkv/divkv/engine/internal/runner"
	"github.com/divkv/divkv/kvcache"
)

// tiered answers with the commands in L1 and the view in L2.
func (t *turn) tiered(ctx context.Context, g *Generation) (*stream, error) {
	e, usage := t.engine, &t.answer.Usage
	usage.L1, usage.L2 = len(t.layout.Commands), len(t.layout.Reply)
	if len(t.view) > 0 {
		usage.L2 = t.layout.Wording() + countTokens(t.view)
	}
	limit, err := g.length(usage.L1+usage.L2, e.config.Window, "the model's window")
	if err != nil {
		return nil, err
	}
	s := e.newStream(ctx, g, limit, t.started)
	if err := e.generate(s, g, func() error { return t.prefill(s) }); err != nil {
		return nil, err
	}
	spanMass := s.row.Mass[len(s.row.Mass)-len(t.view):]
	for i, mass := range spanMass {
		t.answer.Sources[i].Attention = mass / float64(max(len(s.Tokens), 1))
	}
	return s, nil
}

// prefill encodes the commands, brings the spans into L2, and runs the reader up to its last token.
func (t *turn) prefill(s *stream) error {
	e, layout := t.engine, t.layout
	commands, err := s.held.reserve(e.cache, kvcache.Command, len(layout.Commands))
	if err != nil {
		return err
	}
	e.cache.Clear(commands)
	s.last = func() error { return e.inspect(&t.answer, kvcache.Whole(commands)) }
	batch := &encoding{Workspace: t.Workspace, ctx: s.ctx, held: &s.held}
	batch.add(&kvcache.Sequence{Role: kvcache.Command, Own: commands}, layout.Commands)

	view, words := kvcache.View{kvcache.Whole(commands)}, layout.Reply
	if len(t.view) > 0 {
		view, words = nil, layout.Reader
		if layout.Visible > 0 {
			view = kvcache.View{{Segment: commands, Len: layout.Visible}}
		}
		heading, err := s.held.reserve(e.cache, kvcache.Reader, len(layout.Heading))
		if err != nil {
			return err
		}
		batch.add(&kvcache.Sequence{Role: kvcache.Reader, View: view, Own: heading}, layout.Heading)
		view = append(view, kvcache.Whole(heading))
	}
	own, err := s.held.reserve(e.cache, kvcache.Reader, len(words)+s.limit)
	if err != nil {
		return err
	}
	spans, err := batch.bring(t.view, view.Len())
	if err != nil {
		return err
	}
	for _, segment := range spans {
		view = append(view, kvcache.Part{Segment: segment, Len: segment.Room(), Gated: true})
	}
	t.answer.Usage.Reused, t.answer.Usage.PagedIn = batch.reused, batch.pagedIn
	s.Timing.Encode, s.Timing.PageIn, s.read = batch.encodeTime, batch.pagingTime, time.Now()

	last := len(words) - 1
	s.row.Sequence = kvcache.Sequence{Role: kvcache.Reader, View: view, Own: own, Gate: t.settings.Gate}
	s.row.Token, s.row.Mass = words[last], make([]float64, len(view))
	return e.runner.Encode(s.ctx, runner.Job{Sequence: &s.row.Sequence, Tokens: words[:last]})
}
