package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/upkeep"
	"github.com/divkv/divkv/internal/seal"
)

// mountBits leaves room in a span's ID for the number of its mount.
const mountBits = 40

// index is the documents that one turn may read: the workspace's own, and then its mounts'.
type index struct {
	seal.Mark
	*Workspace
	names      []string
	stores     []*store.Store
	selections []store.Selection
}

var _ recall.Index = (*index)(nil)

func (w *Workspace) newIndex(more ...mount) *index {
	x, asker := &index{Workspace: w}, w.asker()
	for _, m := range slices.Concat([]mount{{store: w.store}}, w.mounts, more) {
		x.names, x.stores, x.selections = append(x.names, m.name), append(x.stores, m.store), append(x.selections, m.store.Documents(asker))
	}
	return x
}

func (x *index) own() store.Selection { return x.selections[0] }

func (x *index) place(part int, s record.Span) record.Span {
	s.ID, s.Mount = s.ID|int64(part)<<mountBits, x.names[part]
	return s
}

// size counts all that is not in the workspace's own L2.
func (x *index) size(ctx context.Context) (total store.Size, err error) {
	for part, selection := range x.selections {
		size, err := selection.Size(ctx)
		if err != nil {
			return total, err
		}
		if part > 0 {
			size.Tokens, size.Spans = size.Tokens+size.ActiveTokens, size.Spans+size.ActiveSpans
		}
		total.Tokens, total.Spans, total.Withheld = total.Tokens+size.Tokens, total.Spans+size.Spans, total.Withheld+size.Withheld
	}
	return total, nil
}

// Search merges by score, though each mount weighs words by its own text.
func (x *index) Search(ctx context.Context, query string, limit int) (all []recall.Hit, err error) {
	for part, selection := range x.selections {
		hits, err := selection.Search(ctx, query, limit)
		if err != nil {
			return nil, err
		}
		for _, hit := range hits {
			all = append(all, recall.Hit{Span: x.place(part, hit.Span), Score: hit.Score})
		}
	}
	slices.SortStableFunc(all, func(a, b recall.Hit) int { return cmp.Compare(b.Score, a.Score) })
	return all[:min(len(all), max(limit, 0))], nil
}

func (x *index) Sample(ctx context.Context, n int) (all []record.Span, err error) {
	for part, selection := range x.selections {
		spans, err := selection.Sample(ctx, n)
		if err != nil {
			return nil, err
		}
		for _, s := range spans {
			all = append(all, x.place(part, s))
		}
	}
	return store.Spread(all, n), nil
}

func (x *index) Beside(ctx context.Context, of record.Span) (beside []record.Span, err error) {
	part, id := int(of.ID>>mountBits), of.ID&(1<<mountBits-1)
	if part < 0 || part >= len(x.selections) {
		return nil, nil
	}
	spans, err := x.selections[part].WithIDs(ctx, id-1, id+1)
	for _, s := range spans {
		if s.Record == of.Record {
			beside = append(beside, x.place(part, s))
		}
	}
	return beside, err
}

func (x *index) Records(ctx context.Context) ([]record.Record, error) { return x.own().Records(ctx) }

func (x *index) Attention(ctx context.Context) (map[int64][]float64, error) {
	last, err := x.store.LastTurn(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := x.store.AttentionSince(ctx, last-upkeep.Turns)
	attention := map[int64][]float64{}
	for _, row := range rows {
		if attention[row.Span] == nil {
			attention[row.Span] = make([]float64, upkeep.Turns)
		}
		attention[row.Span][upkeep.Turns-1-(last-row.Turn)] = row.Weight
	}
	return attention, err
}

func (x *index) Relevance(ctx context.Context, query, text string) (float64, error) {
	// Both are read as data, so no policy can put words in L1.
	odds, err := x.judge(ctx, "Is the first document about the subject of the question in the second?", x.scratch(text), x.scratch(x.tail(query, spanTokens)))
	return 1 / (1 + math.Exp(-odds)), err
}

// tail returns the end of a text, in at most about so many tokens.
func (w *Workspace) tail(text string, tokens int) string {
	spans := cut.Spans(text, tokens, func(s string) int { return len(w.engine.tokenizer.Encode(s)) })
	return append([]record.Span{{}}, spans...)[len(spans)].Text
}
