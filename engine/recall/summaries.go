package recall

import (
	"cmp"
	"context"
	"slices"

	"github.com/divkv/divkv/engine/record"
)

// Summaries is the Policy by which the model reads the summaries of records and chooses two to open.
// Their spans are ranked by BM25. Of more than 16 records it reads those with BM25's best spans,
// and then the newest.
type Summaries struct{}

// Rank returns the spans of the record that the model believes most relevant, and of the next.
func (Summaries) Rank(ctx context.Context, query string, index Index, limit int) ([]Hit, error) {
	const read, opened, searched = 16, 2, 256
	records, err := index.Records(ctx)
	if err != nil {
		return nil, err
	}
	found, err := index.Search(ctx, query, searched)
	if err != nil {
		return nil, err
	}
	hits := map[record.ID][]Hit{}
	for _, hit := range found {
		if hit.Span.Mount == "" {
			hits[hit.Span.Record] = append(hits[hit.Span.Record], hit)
		}
	}
	best := func(r record.Record) float64 { return append(hits[r.ID], Hit{})[0].Score }
	slices.SortFunc(records, func(a, b record.Record) int { return cmp.Or(cmp.Compare(best(b), best(a)), cmp.Compare(b.ID, a.ID)) })
	records = records[:min(len(records), read)]

	belief := map[record.ID]float64{}
	for _, r := range records {
		if belief[r.ID], err = index.Relevance(ctx, query, r.Summary); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(records, func(a, b record.Record) int { return cmp.Compare(belief[b.ID], belief[a.ID]) })
	records = records[:min(len(records), opened)]

	// A record that shares no word with the query is opened at its start.
	if slices.ContainsFunc(records, func(r record.Record) bool { return hits[r.ID] == nil }) {
		spans, err := index.Sample(ctx, 1<<30)
		if err != nil {
			return nil, err
		}
		for _, span := range spans {
			if have := hits[span.Record]; span.Mount == "" && len(have) < limit && (have == nil || have[0].Score == 0) {
				hits[span.Record] = append(have, Hit{Span: span})
			}
		}
	}
	var ranking []Hit
	for place := range limit {
		for _, r := range records {
			if place < len(hits[r.ID]) {
				ranking = append(ranking, Hit{Span: hits[r.ID][place].Span, Score: belief[r.ID] / float64(1+place)})
			}
		}
	}
	return ranking[:min(len(ranking), limit)], nil
}
