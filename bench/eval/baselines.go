package eval

import (
	"context"
	"math"
	"slices"

	"github.com/divkv/divkv/bench/eval/internal/cases"
	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

func ranked(spans []record.Span, limit int) (hits []recall.Hit) {
	for i, s := range spans[:min(len(spans), limit)] {
		hits = append(hits, recall.Hit{Span: s, Score: 1 / float64(i+1)})
	}
	return hits
}

// latest ranks the end of the text first. The template's opening is the attention sink.
type latest struct{}

func newLatest(*arm, sweep.Trial) recall.Policy { return latest{} }

func (latest) Rank(ctx context.Context, _ string, index recall.Index, limit int) ([]recall.Hit, error) {
	spans, err := index.Sample(ctx, math.MaxInt)
	slices.Reverse(spans)
	return ranked(spans, limit), err
}

// lottery ranks by chance.
type lottery struct{ seed uint64 }

func newLottery(_ *arm, t sweep.Trial) recall.Policy { return lottery{t.Seed} }

func (l lottery) Rank(ctx context.Context, query string, index recall.Index, limit int) ([]recall.Hit, error) {
	spans, err := index.Sample(ctx, math.MaxInt)
	cases.Random(l.seed, query, 0).Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	return ranked(spans, limit), err
}

// oracle takes, for each piece of evidence in its arm's task, the span that holds it and best
// matches the question. If no span holds any, it is BM25.
type oracle struct{ arm *arm }

func newOracle(a *arm, _ sweep.Trial) recall.Policy { return oracle{a} }

func (o oracle) Rank(ctx context.Context, query string, index recall.Index, limit int) ([]recall.Hit, error) {
	const searched = 256
	var spans []record.Span
	for _, wordings := range o.arm.task.evidence {
		for _, wording := range wordings {
			hits, err := index.Search(ctx, query+" "+wording, searched)
			if err != nil {
				return nil, err
			}
			if at := slices.IndexFunc(hits, func(h recall.Hit) bool { return o.arm.holds(h.Span, wordings) }); at >= 0 {
				spans = append(spans, hits[at].Span)
				break
			}
		}
	}
	if len(spans) == 0 {
		return recall.BM25{}.Rank(ctx, query, index, limit)
	}
	return ranked(spans, limit), nil
}
