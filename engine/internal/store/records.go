package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Add stores a record with its text and its spans, all or nothing, and returns
// it with its new ID. The spans get their IDs, Record and Name here; read them
// back with Spans. Only L3 is indexed, so a command can never be recalled.
func (s *Store) Add(ctx context.Context, r record.Record, text string, spans []record.Span) (record.Record, error) {
	err := s.use(ctx, "add a record", func() (err error) {
		if r.Tier < record.L1 || r.Tier > record.L3 {
			return errors.New("it has no tier; triage it first")
		}
		end := 0
		for i, span := range spans {
			if span.Start < end || span.End < span.Start || span.End > len(text) || span.Text != text[span.Start:span.End] {
				return fmt.Errorf("span %d is not the next piece of its text; make spans with record.Cut", i)
			}
			end = span.End
		}

		tx, err := s.conn.BeginImmediate()
		if err != nil {
			return err
		}
		defer tx.End(&err)
		p := r.Provenance
		err = s.query(`INSERT INTO records (channel, name, trusted, tier, tokens, tail) VALUES (?, ?, ?, ?, ?, ?)`,
			nil, int(p.Channel), p.Name, p.Trusted, int(r.Tier), r.Tokens, text[end:])
		if err != nil {
			return err
		}
		r.ID = record.ID(s.conn.LastInsertRowID())
		first, err := s.insertSpans(r.ID, text, spans)
		if err != nil || r.Tier != record.L3 {
			return err
		}
		return s.index(first, spans)
	})
	if err != nil {
		return record.Record{}, err
	}
	return r, nil
}

// insertSpans gives the spans consecutive IDs, and returns the first.
func (s *Store) insertSpans(id record.ID, text string, spans []record.Span) (int64, error) {
	stmt, _, err := s.conn.Prepare(`INSERT INTO spans (record, start, first_line, last_line, tokens, gap, text)
		VALUES (?, ?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return 0, err
	}
	defer stmt.Close()
	end := 0
	for _, span := range spans {
		err := exec(stmt, int64(id), span.Start, span.FirstLine, span.LastLine, span.Tokens, text[end:span.Start], span.Text)
		if err != nil {
			return 0, err
		}
		end = span.End
	}
	return s.conn.LastInsertRowID() - int64(len(spans)) + 1, nil
}

// Records returns every record, oldest first.
func (s *Store) Records(ctx context.Context) ([]record.Record, error) {
	var records []record.Record
	err := s.use(ctx, "list records", func() error {
		return s.query(`SELECT id, channel, name, trusted, tier, tokens FROM records ORDER BY id`, func(row *sqlite3.Stmt) {
			records = append(records, record.Record{
				ID: record.ID(row.ColumnInt64(0)),
				Provenance: record.Provenance{
					Channel: record.Channel(row.ColumnInt(1)), Name: row.ColumnText(2), Trusted: row.ColumnBool(3),
				},
				Tier:   record.Tier(row.ColumnInt(4)),
				Tokens: row.ColumnInt(5),
			})
		})
	})
	return records, err
}

// Text returns a record's text exactly as it was added.
func (s *Store) Text(ctx context.Context, id record.ID) (string, error) {
	var text strings.Builder
	err := s.use(ctx, "read record "+id.String(), func() error {
		err := s.query(`SELECT gap, text FROM spans WHERE record = ? ORDER BY id`, func(row *sqlite3.Stmt) {
			text.Write(row.ColumnRawText(0))
			text.Write(row.ColumnRawText(1))
		}, int64(id))
		if err != nil {
			return err
		}
		found := false
		err = s.query(`SELECT tail FROM records WHERE id = ?`, func(row *sqlite3.Stmt) {
			text.Write(row.ColumnRawText(0))
			found = true
		}, int64(id))
		if err == nil && !found {
			return errors.New("the workspace has no such record")
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return text.String(), nil
}

// Spans yields the spans of a tier in reading order. The loop may use the store.
func (s *Store) Spans(ctx context.Context, tier record.Tier) iter.Seq2[record.Span, error] {
	const batch = 256
	return func(yield func(record.Span, error) bool) {
		var last record.Span
		for {
			var spans []record.Span
			err := s.use(ctx, "list spans", func() error {
				// Walking records first makes L2's few spans cost nothing of L3's many.
				return s.query(`SELECT `+spanColumns+` FROM records r CROSS JOIN spans s ON s.record = r.id
					WHERE r.tier = ? AND r.id >= ? AND s.id > ? ORDER BY r.id, s.id LIMIT ?`,
					func(row *sqlite3.Stmt) { spans = append(spans, readSpan(row)) },
					int(tier), int64(last.Record), last.ID, batch)
			})
			if err != nil {
				yield(record.Span{}, err)
				return
			}
			for _, last = range spans {
				if !yield(last, nil) {
					return
				}
			}
			if len(spans) < batch {
				return
			}
		}
	}
}

// spanColumns is what readSpan reads, of spans s and records r.
const spanColumns = `s.id, s.record, r.name, s.text, s.start, s.first_line, s.last_line, s.tokens`

func readSpan(row *sqlite3.Stmt) record.Span {
	text, start := row.ColumnText(3), row.ColumnInt(4)
	return record.Span{
		ID: row.ColumnInt64(0), Record: record.ID(row.ColumnInt64(1)), Name: row.ColumnText(2),
		Text: text, Start: start, End: start + len(text),
		FirstLine: row.ColumnInt(5), LastLine: row.ColumnInt(6), Tokens: row.ColumnInt(7),
	}
}
