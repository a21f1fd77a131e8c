package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine/record"
)

// Load reads a setting into v, and leaves v alone if there is none.
func (s *Store) Load(ctx context.Context, name string, v any) error {
	return s.use(ctx, "read the workspace's settings", func() error { return load(s.conn, name, v) })
}

func load(c *connection, name string, v any) error {
	var value string
	if err := c.scan(`SELECT value FROM settings WHERE name = ?`, []any{name}, &value); err != nil || value == "" {
		return err
	}
	return decode(value, v)
}

// decode reads what json.Marshal wrote, so that a failure is damage.
func decode(text string, v any) error {
	if err := json.Unmarshal([]byte(text), v); err != nil {
		return fmt.Errorf("%w: %w", sqlite3.CORRUPT, err)
	}
	return nil
}

// Save stores a setting. It writes nothing if that is as it was.
func (s *Store) Save(ctx context.Context, name string, v any) error {
	return s.change(ctx, "save the workspace's settings", func() error {
		value, err := json.Marshal(v)
		if err != nil {
			return err
		}
		return s.conn.exec(`INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2`, name, value)
	})
}

// Spend notes a nonce, and reports whether it was fresh.
func (s *Store) Spend(ctx context.Context, nonce string) (fresh bool, err error) {
	err = s.change(ctx, "note a nonce", func() error {
		err := s.conn.exec(`INSERT OR IGNORE INTO nonces VALUES (?)`, nonce)
		fresh = s.conn.Changes() == 1
		return err
	})
	return fresh && err == nil, err
}

// Log appends events to the audit log, at the present time.
func (s *Store) Log(ctx context.Context, events ...record.Event) error {
	now := time.Now().UTC().Truncate(time.Millisecond)
	return s.change(ctx, "write the audit log", func() error {
		for _, event := range events {
			event.Time = now
			text, err := json.Marshal(event)
			if err == nil {
				err = s.conn.exec(`INSERT INTO audit (event) VALUES (?)`, text)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// LogBeside is Log for one who only reads and holds no lock. It waits for no writer.
func (s *Store) LogBeside(ctx context.Context, event record.Event) error {
	return s.lend(ctx, "write the audit log", func(tx *Store) error { return tx.Log(ctx, event) }, func(body func() error) error {
		if s.conn.copied {
			return errors.New("the workspace cannot be written")
		}
		err := errors.Join(s.conn.BusyTimeout(0), s.conn.Exec(`PRAGMA query_only = off`))
		if err == nil {
			err = s.transaction(body)
		}
		return errors.Join(err, s.conn.Exec(`PRAGMA query_only = on`), s.conn.BusyTimeout(patience))
	})
}

// Events returns the audit log, oldest first.
func (s *Store) Events(ctx context.Context) (events []record.Event, err error) {
	err = s.use(ctx, "read the audit log", func() error {
		texts, err := list(s.conn, itself[string], `SELECT event FROM audit ORDER BY id`)
		events = make([]record.Event, len(texts))
		for i := 0; i < len(texts) && err == nil; i++ {
			err = decode(texts[i], &events[i])
		}
		return err
	})
	return events, err
}
