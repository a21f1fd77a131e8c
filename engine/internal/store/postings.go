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
	// Spans whose text stays in the store need leave the index only by markers, once they have so many tokens.
	markedTokens = 1 << 10
)

// indexedRecords is the condition on r for those whose spans are in the index.
const indexedRecords = `r.tier != 1 AND r.state = 0`

func indexed(r record.Record) bool { return r.Tier != record.L1 && r.State == record.Active }

// postings is what a transaction has yet to take out of the index, which it does in one go before it commits.
type postings struct {
	// The index keeps no text, so it forgets a span by being given its terms again.
	leaving []record.Span
	tokens  int
	// retired are the records of which the text stays, and is never indexed again. erase is set if there are others.
	retired []record.ID
	erase   bool
	// unmerged is set if a record goes whose markers the index may still hold.
	unmerged bool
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
func (p *postings) drop(c *connection, id record.ID, retired bool) error {
	if p.erase = p.erase || !retired; retired {
		p.retired = append(p.retired, id)
	}
	return c.query(`SELECT id, text, tokens, `+intact+` FROM spans s WHERE record = ? ORDER BY id`, func(row *sqlite3.Stmt) {
		p.leaving = append(p.leaving, record.Span{ID: row.ColumnInt64(0), Text: row.ColumnText(1)})
		p.tokens, p.damaged = p.tokens+row.ColumnInt(2), p.damaged || !row.ColumnBool(3)
	}, id)
}

// forget sees to it that the index keeps no term of records that are about to be removed.
func (p *postings) forget(c *connection, records []record.Record) error {
	for _, r := range records {
		var unmerged bool
		if err := c.scan(`SELECT true FROM unmerged WHERE record = ?`, []any{r.ID}, &unmerged); err != nil {
			return err
		}
		if p.erase, p.unmerged = true, p.unmerged || unmerged; indexed(r) {
			if err := p.drop(c, r.ID, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *postings) flush(c *connection) error {
	defer func() { *p = postings{} }()
	switch {
	case len(p.leaving) == 0 && !p.unmerged:
		return nil
	case !p.erase && !p.damaged && p.tokens >= markedTokens:
		if err := c.exec(`INSERT OR IGNORE INTO unmerged SELECT value FROM json_each(?)`, numbers(p.retired)); err != nil {
			return err
		}
		return p.mark(c)
	}
	var staying int
	if err := c.scan(`SELECT sum(tokens) FROM records r WHERE `+indexedRecords, nil, &staying); err != nil {
		return err
	}
	switch {
	case p.damaged || staying <= max(rebuildRatio*p.tokens, smallIndex):
		return rebuildIndex(c)
	case p.unmerged || staying <= mergeRatio*p.tokens:
		return p.merge(c)
	}
	return p.delete(c)
}

func (p *postings) delete(c *connection) error {
	// FTS5 writes a segment whenever the IDs fall.
	slices.SortFunc(p.leaving, func(a, b record.Span) int { return cmp.Compare(a.ID, b.ID) })
	return writeTerms(c, `INSERT INTO terms_v1 (terms_v1, rowid, terms) VALUES ('delete', ?, ?)`, p.leaving)
}

// mark deletes by markers, which hide the spans from every search and score, but hold their terms.
func (p *postings) mark(c *connection) error {
	return withMarkers(c, func() error { return p.delete(c) })
}

func withMarkers(c *connection, f func() error) error {
	if err := c.Exec(`INSERT INTO terms_v1 (terms_v1, rank) VALUES ('secure-delete', 0)`); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return c.Exec(`INSERT INTO terms_v1 (terms_v1, rank) VALUES ('secure-delete', 1)`)
}

// merge marks, and then merges all markers away. FTS5 is sure to drop them only when it merges segments of
// several levels. The first merge leaves one large segment, and row 0, which no span has, makes small ones below
// it for the second.
func (p *postings) merge(c *connection) error {
	if err := p.mark(c); err != nil {
		return err
	}
	return withMarkers(c, func() error {
		return c.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('optimize');
			INSERT INTO terms_v1 (rowid, terms) VALUES (0, 'a');
			INSERT INTO terms_v1 (terms_v1, rowid, terms) VALUES ('delete', 0, 'a');
			INSERT INTO terms_v1 (terms_v1) VALUES ('optimize');
			DELETE FROM unmerged`)
	})
}

func rebuildIndex(c *connection) error {
	if err := c.Exec(`INSERT INTO terms_v1 (terms_v1) VALUES ('delete-all'); DELETE FROM unmerged`); err != nil {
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
