package engine

import (
	"context"
	"math"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/seal"
)

// index is the documents that one turn may read.
type index struct {
	seal.Mark
	*Workspace
	*ledger.Documents
}

var _ recall.Index = (*index)(nil)

func (x *index) Records(ctx context.Context) ([]record.Record, error) {
	return x.Documents.Records(ctx)
}

func (x *index) Relevance(ctx context.Context, query, text string) (float64, error) {
	// Both are read as data, so no policy can put words in L1.
	odds, err := x.judge(ctx, "Is the first document about the subject of the question in the second?", x.scratch(text), x.scratch(x.tail(query, spanTokens)))
	return 1 / (1 + math.Exp(-odds)), err
}

// tail returns the end of a text, in at most about so many tokens.
func (w *Workspace) tail(text string, tokens int) string {
	spans := cut.Spans(text, tokens, w.count)
	return append([]record.Span{{}}, spans...)[len(spans)].Text
}
