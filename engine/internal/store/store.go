// Package store keeps a workspace's records, lineage and audit log in one SQLite database, with the
// BM25 index of its data. It knows nothing of KV but its keys.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
)

var errClosed = errors.New("the workspace is closed")

// Store is a workspace's database. It is safe for concurrent use. Each change is all or nothing,
// and on the disk when it returns.
type Store struct {
	mu   sync.Mutex
	conn *connection  // nil once closed
	lock *flock.Flock // nil for one who only reads
	// joined is set on the handle that Atomically lends.
	joined    bool
	encrypted bool
}

// Encrypted reports whether the database is.
func (s *Store) Encrypted() bool { return s.encrypted }

// Bytes returns the size of the database's pages that are in use.
func (s *Store) Bytes(ctx context.Context) (bytes int64, err error) {
	const query = `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
	err = s.use(ctx, "measure the workspace", func() error { return s.conn.scan(query, nil, &bytes) })
	return bytes, err
}

// Close frees the store. Closing it again does nothing.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		s.conn.log.leave(s.conn)
		err = s.conn.Close()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	s.conn, s.lock = nil, nil
	return err
}

// Atomically makes the changes that f makes to tx all or nothing. f uses no other handle on the store.
// Other processes cannot read while much is written, which AtLength is for.
func (s *Store) Atomically(ctx context.Context, f func(tx *Store) error) error {
	return s.lend(ctx, "save the workspace", f, s.transaction)
}

// AtLength is Atomically for a long change, during which other processes go on reading what was there before.
func (s *Store) AtLength(ctx context.Context, f func(tx *Store) error) error {
	return s.lend(ctx, "save the workspace", f, func(body func() error) error {
		if err := s.conn.log.enter(s.conn); err != nil {
			return err
		}
		return s.transaction(body)
	})
}

// lend runs f on a joined handle, within what around does, and returns f's own failure as it is.
func (s *Store) lend(ctx context.Context, action string, f func(*Store) error, around func(body func() error) error) error {
	var failure error
	err := s.use(ctx, action, func() error {
		return around(func() error {
			failure = f(&Store{conn: s.conn, joined: true})
			return failure
		})
	})
	if failure != nil {
		return failure
	}
	return err
}

// use runs f with the connection to itself, and names a failure after action.
func (s *Store) use(ctx context.Context, action string, f func() error) error {
	return s.useDamaged(ctx, action, func() error {
		if s.conn.damage != nil {
			return s.conn.damage
		}
		return f()
	})
}

// useDamaged is use, even of a database that is known to be damaged.
func (s *Store) useDamaged(ctx context.Context, action string, f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		return fmt.Errorf("%s: %w", action, errClosed)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	defer s.conn.SetInterrupt(s.conn.SetInterrupt(ctx))
	err := f()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return explain(s.conn.dir, action, err)
}

// explain names the cause of a failure.
func explain(dir, action string, err error) error {
	switch damage, known := errors.AsType[*DamageError](err); {
	case err == nil:
		return nil
	case known:
		return damage
	case isCorrupt(err):
		return &DamageError{Dir: dir, Cause: err}
	case errors.Is(err, sqlite3.IOERR_WRITE), errors.Is(err, sqlite3.IOERR_SHMSIZE), errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("%s: %w: a write failed, so the disk may be full or over its quota", action, err)
	case errors.Is(err, sqlite3.BUSY):
		return fmt.Errorf("%s: it %w; try again when that has ended", action, ErrBusy)
	}
	return fmt.Errorf("%s: %w", action, err)
}

// change is use, in a transaction.
func (s *Store) change(ctx context.Context, action string, f func() error) error {
	return s.use(ctx, action, func() error { return s.transaction(f) })
}

// transaction joins that of Atomically if there is one, which a failure then ends.
func (s *Store) transaction(f func() error) error {
	switch {
	case !s.joined:
		return s.conn.transaction(f)
	case s.conn.GetAutocommit():
		return errors.New("an earlier failure has rolled the change back")
	}
	return f()
}
