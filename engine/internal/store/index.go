package store

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
)

var _ recall.Index = (*Store)(nil)

// index adds the terms of spans whose IDs run from first.
func (s *Store) index(first int64, spans []record.Span) error {
	stmt, _, err := s.conn.Prepare(`INSERT INTO ` + indexTable + ` (rowid, terms) VALUES (?, ?)`)
	if err != nil {
		return err
	}
	defer stmt.Close()
	var terms []byte
	for i, span := range spans {
		terms = appendTerms(terms[:0], span.Text)
		if err := exec(stmt, first+int64(i), terms); err != nil {
			return err
		}
	}
	return nil
}

// Search ranks L3's spans for a plain-text query, as recall.Index says.
func (s *Store) Search(ctx context.Context, query string, limit int) ([]recall.Hit, error) {
	terms := parseQuery(query)
	var hits []recall.Hit
	err := s.use(ctx, "search", func() error {
		if len(terms) == 0 || limit <= 0 {
			return nil
		}
		// FTS5's bm25 is negated, so that the best comes first.
		return s.query(`SELECT `+spanColumns+`, -best.score
			FROM (SELECT rowid AS id, bm25(`+indexTable+`) AS score FROM `+indexTable+`(?) ORDER BY score, id LIMIT ?) best
			CROSS JOIN spans s ON s.id = best.id CROSS JOIN records r ON r.id = s.record
			ORDER BY best.score, s.id`,
			func(row *sqlite3.Stmt) {
				hits = append(hits, recall.Hit{Span: readSpan(row), Score: row.ColumnFloat(row.ColumnCount() - 1)})
			}, terms.match(), max(limit, candidates))
	})
	if err != nil || len(hits) == 0 {
		return nil, err
	}
	terms.preferWording(hits)
	return hits[:min(len(hits), limit)], nil
}

// Sample returns n of L3's spans, as recall.Index says. The first is among
// them, since a document's opening tends to say what it is.
func (s *Store) Sample(ctx context.Context, n int) ([]record.Span, error) {
	var spans []record.Span
	err := s.use(ctx, "sample spans", func() error {
		var ids []int64
		err := s.query(`SELECT s.id FROM records r CROSS JOIN spans s ON s.record = r.id WHERE r.tier = ? ORDER BY r.id, s.id`,
			func(row *sqlite3.Stmt) { ids = append(ids, row.ColumnInt64(0)) }, int(record.L3))
		n = min(n, len(ids))
		for i := 0; i < n && err == nil; i++ {
			err = s.query(`SELECT `+spanColumns+` FROM spans s JOIN records r ON r.id = s.record WHERE s.id = ?`,
				func(row *sqlite3.Stmt) { spans = append(spans, readSpan(row)) }, ids[i*len(ids)/n])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return spans, nil
}
