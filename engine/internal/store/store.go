// Package store keeps a workspace's records and spans in one SQLite database,
// whose FTS5 table is the BM25 index of L3. It knows nothing of KV.
package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
)

const (
	schemaVersion = 1

	// maxBytes bounds the database in memory. It is taken only as it is used.
	maxBytes = math.MaxInt32
)

// A record's text is kept once: each of its spans' gap and text, then its tail.
// IDs are never reused, so one that a cache remembers cannot change its meaning.
// The index keeps no text; its rowid is the span's ID. It gathers 16 MiB of
// postings before it writes any, as merging small batches is not linear.
const schema = `
PRAGMA temp_store = memory;
PRAGMA user_version = %d;
CREATE TABLE records (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	channel INTEGER NOT NULL,
	name    TEXT    NOT NULL,
	trusted INTEGER NOT NULL,
	tier    INTEGER NOT NULL,
	tokens  INTEGER NOT NULL,
	tail    TEXT    NOT NULL
) STRICT;
CREATE TABLE spans (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	record     INTEGER NOT NULL REFERENCES records,
	start      INTEGER NOT NULL,
	first_line INTEGER NOT NULL,
	last_line  INTEGER NOT NULL,
	tokens     INTEGER NOT NULL,
	gap        TEXT    NOT NULL,
	text       TEXT    NOT NULL
) STRICT;
CREATE INDEX spans_by_record ON spans (record);
CREATE VIRTUAL TABLE %s USING fts5 (terms, content = '', tokenize = '%[3]s');
INSERT INTO %[2]s (%[2]s, rank) VALUES ('hashsize', 16 << 20);
`

var errClosed = errors.New("the workspace is closed")

// Store is a workspace's database. It is safe for concurrent use.
type Store struct {
	mu   sync.Mutex
	conn *sqlite3.Conn // nil once closed
}

// Open makes an empty store in memory. It writes no file.
func Open(ctx context.Context) (*Store, error) {
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, maxBytes), ":memory:")
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	s := &Store{conn: conn}
	err = s.use(ctx, "open the store", func() error {
		if err := fts5.Register(conn); err != nil {
			return err
		}
		return conn.Exec(fmt.Sprintf(schema, schemaVersion, indexTable, stemmer))
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close frees the store. Closing it again does nothing.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.conn
	s.conn = nil
	return conn.Close()
}

// use runs f with the connection to itself, and names a failure after action.
func (s *Store) use(ctx context.Context, action string, f func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		return fmt.Errorf("%s: %w", action, errClosed)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	defer s.conn.SetInterrupt(s.conn.SetInterrupt(ctx))
	switch err := f(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return fmt.Errorf("%s: %w", action, err)
	}
}

// query runs one statement, and calls row for each row of its result.
func (s *Store) query(sql string, row func(*sqlite3.Stmt), args ...any) error {
	stmt, _, err := s.conn.Prepare(sql)
	if err != nil {
		return err
	}
	defer stmt.Close()
	if err := bind(stmt, args...); err != nil {
		return err
	}
	for stmt.Step() {
		row(stmt)
	}
	return stmt.Err()
}

func bind(stmt *sqlite3.Stmt, args ...any) (err error) {
	for i, arg := range args {
		switch v := arg.(type) {
		case int:
			err = stmt.BindInt(i+1, v)
		case int64:
			err = stmt.BindInt64(i+1, v)
		case bool:
			err = stmt.BindBool(i+1, v)
		case string:
			err = stmt.BindText(i+1, v)
		case []byte:
			err = stmt.BindRawText(i+1, v)
		default:
			err = fmt.Errorf("cannot bind a %T", arg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func exec(stmt *sqlite3.Stmt, args ...any) error {
	if err := bind(stmt, args...); err != nil {
		return err
	}
	return stmt.Exec()
}
