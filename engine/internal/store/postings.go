package store

import (
	"cmp"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// There are three ways to leave no trace of spans in the index. Each is the quickest for some ratio of the
// tokens that stay to those that go, as BenchmarkRemoval in package engine shows.
const (
	// Up to rebuildRatio, and below smallIndex tokens, all that stays is indexed anew.
	rebuildRatio, smallIndex = 2, 1 << 14
	// Up to mergeRatio the index is rewritten without them. Beyond it, each of their terms is cut out in place.
	mergeRatio = 256
)

// indexedRecords is the condition on r for those whose spans are in the index.
const indexedRecords = `r.tier != 1 AND r.state = 0`

func indexed(r record.Record) bool { return r.Tier != record.L1 && r.State == record.Active }

// postings is what a transaction has yet to take out of the index, which it does in one go before it commits.
type postings struct {
	// The index keeps no text, so it forgets a span by being given its terms again.
	leaving []record.Span
	tokens  int
	// damaged is set if some of those are no longer the terms that it was given.
	damaged bool
}

// index adds spans, which have their IDs.
func index(c *connection, spans []record.Span) error {
	return writeTerms(c, `INSERT INTO terms_v1 (rowid, terms) VALUES (?, ?)`, spans)
}

func writeTerms(c *connection, sql string, spans []record.Span) error {
	var terms []byte
	return c.each(sql, len(spans), func(i int) []any {
		terms = appendTerms(terms[:0], spans[i].Text)
		return []any{spans[i].ID, terms}
	})
}

// restore puts a record's spans back.
func (p *postings) restore(c *connection, id record.ID) error {
	if err := p.flush(c); err != nil { // they may be leaving
		return err
	}
	spans, err := listSpans(c, recordsThenSpans+`WHERE r.id = ? ORDER BY s.id`, id)
	if err != nil {
		return err
	}
	return index(c, spans)
}

// drop takes a record's spans out. By the next flush the record is gone, or is no longer one of indexedRecords,
// or has other spans.
func (p *postings) drop(c *connection, id record.ID) error {
	return c.query(`SELECT id, text, tokens, `+intact+` FROM spans s WHERE record = ? ORDER BY id`, func(row *sqlite3.Stmt) {
		p.leaving = append(p.leaving, record.Span{ID: row.ColumnInt64(0), Text: row.ColumnText(1)})
		p.tokens, p.damaged = p.tokens+row.ColumnInt(2), p.damaged || !row.ColumnBool(3)
	}, id)
}

func (p *postings) flush(c *connection) error {
	if len(p.leaving) == 0 {
		return nil
	}
	defer func() { *p = postings{} }()
	var staying int
	if err := c.scan(`SELECT sum(tokens) FROM records r WHERE `+indexedRecords, nil, &staying); err != nil {
		return err
	}
	switch {
	case p.damaged || staying <= max(rebuildRatio*p.tokens, smallIndex):
		return rebuildIndex(c)
	case staying <= mergeRatio*p.tokens:
		return p.merge(c)
	}
	return p.delete(c)
}

func (p *postings) delete(c *connection) error {
	// FTS5 writes a segment whenever the IDs fall.
	slices.SortFunc(p.leaving, func(a, b record.Span) int { return cmp.Compare(a.ID, b.ID) })
	return writeTerms(c, `INSERT INTO terms_v1 (terms_v1, rowid, terms) VALUES ('delete', ?, ?)`, p.leaving)
}

// merge deletes by markers, which hold the terms, and then merges the markers away. FTS5 is sure to drop them only
// when it merges segments of several levels. The first merge leaves one large segment, and row 0, which no span
// has, makes small ones below it for the second.
func (p *postings) merge(c *connection) error {
	if err := c.Exec(`INSERT INTO terms_v1 (terms_v1, rank) VALUES ('secure-delete', 0)`); err != nil {
		return err
	}
	if err := p.delete(c); err != nil {
		return err
	}
	return c.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('optimize');
		INSERT INTO terms_v1 (rowid, terms) VALUES (0, 'a');
		INSERT INTO terms_v1 (terms_v1, rowid, terms) VALUES ('delete', 0, 'a');
		INSERT INTO terms_v1 (terms_v1) VALUES ('optimize');
		INSERT INTO terms_v1 (terms_v1, rank) VALUES ('secure-delete', 1)`)
}

func rebuildIndex(c *connection) error {
	if err := c.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('delete-all')`); err != nil {
		return err
	}
	const batch = 4096
	for after := int64(0); ; {
		spans, err := list(c, func(s *record.Span) []any { return []any{&s.ID, &s.Text} },
			`SELECT s.id, s.text FROM spans s CROSS JOIN records r ON r.id = s.record WHERE s.id > ? AND `+indexedRecords+` ORDER BY s.id LIMIT ?`,
			after, batch)
		if err != nil || len(spans) == 0 {
			return err
		}
		if err := index(c, spans); err != nil {
			return err
		}
		after = spans[len(spans)-1].ID
	}
}
