package store

import (
	"context"
	"fmt"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

const (
	// spanColumns is of spans s and records r.
	spanColumns = `s.id, s.record, s.text, s.start, s.start + octet_length(s.text), s.first_line, s.last_line, s.tokens,
		r.name, r.channel, r.time, r.turn, r.trusted, r.imported`
	// Walking records first makes L2's few spans cost nothing of L3's many.
	recordsThenSpans = ` FROM records r CROSS JOIN spans s ON s.record = r.id `
)

func spanFields(s *record.Span) []any {
	return []any{
		&s.ID, &s.Record, &s.Text, &s.Start, &s.End, &s.FirstLine, &s.LastLine, &s.Tokens,
		&s.Name, &s.Channel, &s.Time, &s.Turn, &s.Trusted, &s.Imported,
	}
}

func indexed(r record.Record) bool { return r.Tier != record.L1 && r.State == record.Active }

// insertSpans gives the spans consecutive IDs.
func (s *Store) insertSpans(r record.Record, text string, spans []record.Span) error {
	gaps, end := make([]string, len(spans)), 0
	for i, span := range spans {
		if span.Start < end || span.End < span.Start || span.End > len(text) || span.Text != text[span.Start:span.End] {
			return fmt.Errorf("span %d is not the next piece of its text; make spans with cut.Spans", i)
		}
		gaps[i], end = text[end:span.Start], span.End
	}
	if err := s.exec(`UPDATE records SET spans = ?, tokens = ?, tail = ? WHERE id = ?`, len(spans), r.Tokens, text[end:], r.ID); err != nil {
		return err
	}
	err := s.each(`INSERT INTO spans (record, start, first_line, last_line, tokens, gap, text) VALUES (?, ?, ?, ?, ?, ?, ?)`, len(spans), func(i int) []any {
		span := &spans[i]
		return []any{r.ID, span.Start, span.FirstLine, span.LastLine, span.Tokens, gaps[i], span.Text}
	})
	if err != nil || !indexed(r) {
		return err
	}
	first := s.conn.LastInsertRowID() - int64(len(spans)) + 1
	return s.index(len(spans), true, func(i int) (int64, string) { return first + int64(i), spans[i].Text })
}

// reindex puts a record's spans into the index, or takes them out. The index keeps no text, so it
// forgets a span by being given its terms again.
func (s *Store) reindex(id record.ID, in bool) error {
	spans, err := list(s, func(s *record.Span) []any { return []any{&s.ID, &s.Text} }, `SELECT id, text FROM spans WHERE record = ? ORDER BY id`, id)
	if err != nil {
		return err
	}
	return s.index(len(spans), in, func(i int) (int64, string) { return spans[i].ID, spans[i].Text })
}

func (s *Store) index(n int, in bool, span func(i int) (id int64, text string)) error {
	sql := `INSERT INTO terms_v1 (rowid, terms) VALUES (?, ?)`
	if !in {
		sql = `INSERT INTO terms_v1 (terms_v1, rowid, terms) VALUES ('delete', ?, ?)`
	}
	var terms []byte
	return s.each(sql, n, func(i int) []any {
		id, text := span(i)
		terms = appendTerms(terms[:0], text)
		return []any{id, terms}
	})
}

// Recut gives a record other spans of the same text, and r.Tokens with them.
func (s *Store) Recut(ctx context.Context, r record.Record, text string, spans []record.Span) error {
	return s.change(ctx, "cut record "+r.ID.String()+" again", func() error {
		if indexed(r) {
			if err := s.reindex(r.ID, false); err != nil {
				return err
			}
		}
		if err := s.exec(`DELETE FROM spans WHERE record = ?`, r.ID); err != nil {
			return err
		}
		return s.insertSpans(r, text, spans)
	})
}

// SpansOf returns a record's spans in reading order, whatever its state.
func (s *Store) SpansOf(ctx context.Context, id record.ID) (spans []record.Span, err error) {
	err = s.use(ctx, "list spans", func() error {
		spans, err = list(s, spanFields, `SELECT `+spanColumns+recordsThenSpans+`WHERE r.id = ? ORDER BY s.id`, id)
		return err
	})
	return spans, err
}

// SetBounds stores the bounds on a span's keys.
func (s *Store) SetBounds(ctx context.Context, span int64, recipe string, data []byte) error {
	return s.change(ctx, "store bounds", func() error {
		return s.exec(`INSERT OR REPLACE INTO bounds VALUES (?, ?, CAST(? AS BLOB))`, span, recipe, data)
	})
}

// Bounds returns those of a recipe, by span.
func (s *Store) Bounds(ctx context.Context, recipe string) (map[int64][]byte, error) {
	bounds := map[int64][]byte{}
	return bounds, s.use(ctx, "read bounds", func() error {
		return s.query(`SELECT span, data FROM bounds WHERE recipe = ?`, func(row *sqlite3.Stmt) { bounds[row.ColumnInt64(0)] = row.ColumnBlob(1, nil) }, recipe)
	})
}
