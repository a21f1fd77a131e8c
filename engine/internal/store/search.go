package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

// A span's score is multiplied by these where the query spells its file's name, or has that name's words.
const spelledWeight, wordedWeight = 4.0, 2.0

// Search ranks the selected spans for a plain-text query, as recall.Index says.
func (x Selection) Search(ctx context.Context, query string, limit int) (hits []recall.Hit, err error) {
	terms := parseQuery(query)
	if len(terms) == 0 {
		limit = 0
	}
	err = x.store.use(ctx, "search", func() error {
		if limit <= 0 {
			return nil
		}
		found, err := x.names(query)
		if err != nil {
			return err
		}
		// FTS5's bm25 is negated, so that the best comes first.
		hits, err = listHits(x.store.conn, `-best.score`, `
			FROM (SELECT s.id, bm25(terms_v1) * CASE
					WHEN r.id IN (SELECT value FROM json_each(?10)) THEN ?11 WHEN r.id IN (SELECT value FROM json_each(?12)) THEN ?13 ELSE 1
				END AS score
				FROM terms_v1(?8) CROSS JOIN spans s ON s.id = terms_v1.rowid CROSS JOIN records r ON r.id = s.record
				WHERE `+x.where+`ORDER BY score, s.id LIMIT ?9) best
			CROSS JOIN spans s ON s.id = best.id CROSS JOIN records r ON r.id = s.record
			ORDER BY best.score, s.id`,
			x.args(terms.match(), max(limit, candidates), numbers(found.spelled), spelledWeight, numbers(found.worded), wordedWeight)...)
		if err != nil {
			return err
		}
		terms.preferWording(hits)
		hits, err = withOpenings(x.store.conn, hits, found)
		return err
	})
	if err != nil || len(hits) == 0 {
		return nil, err
	}
	return hits[:min(len(hits), limit)], nil
}

// withOpenings adds the first span of each file that the query names, where none of its spans is among the
// candidates. It ranks above the best hit if the name is spelled, and else below it.
func withOpenings(c *connection, hits []recall.Hit, found names) ([]recall.Hit, error) {
	ids := slices.DeleteFunc(slices.Concat(found.spelled, found.worded), func(id record.ID) bool {
		return slices.ContainsFunc(hits[:min(len(hits), candidates)], func(h recall.Hit) bool { return h.Span.Record == id })
	})
	if len(ids) == 0 {
		return hits, nil
	}
	openings, err := listSpans(c, recordsThenSpans+`WHERE r.id IN (SELECT value FROM json_each(?))
		AND s.id = (SELECT min(id) FROM spans WHERE record = r.id) ORDER BY s.id LIMIT ?`, numbers(ids), candidates)
	best := 1.0
	if len(hits) > 0 {
		best = hits[0].Score
	}
	for _, s := range openings {
		score := best / wordedWeight
		if slices.Contains(found.spelled, s.Record) {
			score = best * wordedWeight
		}
		hits = append(slices.DeleteFunc(hits, func(h recall.Hit) bool { return h.Span.ID == s.ID }), recall.Hit{Span: s, Score: score})
	}
	slices.SortStableFunc(hits, func(a, b recall.Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits, err
}
