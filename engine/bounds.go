package engine

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/kernels"
)

// Bounds covers the workspace's own documents. They are stored, so a span is encoded for them once.
func (x *index) Bounds(ctx context.Context, query string) (*recall.Bounds, error) {
	e := x.engine
	b := &recall.Bounds{HeadDim: e.config.HeadDim}
	b.Heads, b.KVHeads = e.runner.Captured()
	stored, err := x.Own(ctx)
	if err != nil {
		return nil, err
	}
	// The key of an empty span stands for all that bounds depend on besides their text.
	key := x.plan([]span{{}}, nil).keys[0]
	recipe := hex.EncodeToString(key[:])
	known, err := x.Documents.Bounds(ctx, recipe)
	if err != nil {
		return nil, err
	}
	progress, width := Progress{Task: "encoding"}, b.KVHeads*b.HeadDim
	for _, s := range stored {
		if known[s.ID] == nil {
			progress.Total += int64(s.Tokens)
		}
	}
	for _, s := range stored {
		if known[s.ID] == nil {
			if known[s.ID], err = x.measure(ctx, x.newSpan(s), width); err == nil {
				err = x.SetBounds(ctx, s.ID, recipe, known[s.ID])
			}
			if err != nil {
				return nil, err
			}
			progress.Done += int64(s.Tokens)
			e.options.Progress(progress)
		}
		values := make([]float32, len(known[s.ID])/2)
		kernels.F16.Decode(values, known[s.ID])
		for page := range slices.Chunk(values, 2*width) {
			b.Pages = append(b.Pages, recall.Page{Span: s, Min: page[:width], Max: page[width:]})
		}
	}
	asked := x.scratch(x.tail(query, kernels.PageTokens))
	asked.edited = [2]int{}
	asked.observe = func(_ int, queries, _ []float32) { b.Queries = append(b.Queries, slices.Clone(queries)) }
	return b, x.encodeAlone(ctx, asked)
}

// measure encodes a span, and returns the least and then the greatest keys of each page, as F16.
func (x *index) measure(ctx context.Context, s span, width int) ([]byte, error) {
	values := make([]float32, 2*width*kernels.PagesFor(len(s.tokens)))
	s.observe = func(token int, _, keys []float32) {
		page := values[token/kernels.PageTokens*2*width:]
		for i, key := range keys {
			if token%kernels.PageTokens == 0 {
				page[i], page[width+i] = key, key
			}
			page[i], page[width+i] = min(page[i], key), max(page[width+i], key)
		}
	}
	err := x.encodeAlone(ctx, s)
	data := make([]byte, kernels.F16.Size(len(values)))
	kernels.F16.Encode(data, values)
	return data, err
}
