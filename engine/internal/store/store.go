// Package store keeps a workspace's records, lineage and audit log in one SQLite database, whose
// FTS5 table is the BM25 index of its data. It knows nothing of KV but its keys.
package store

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	_ "github.com/ncruces/go-sqlite3/vfs/adiantum" // encryption at rest
	"golang.org/x/text/unicode/norm"
)

const (
	schemaVersion = 1
	// applicationID, "dvkv", tells a workspace from other SQLite files.
	applicationID = 0x64766b76
	// File is the database's name in a workspace's folder.
	File = "workspace.db"

	// maxBytes bounds the database in memory. It is taken only as it is used.
	maxBytes = math.MaxInt32
	// patience is how long one process waits for another.
	patience = 5 * time.Second
)

//go:embed schema.sql
var schema string

var (
	errClosed = errors.New("the workspace is closed")
	// ErrBusy is in the error of Open when another process is writing the workspace.
	ErrBusy = errors.New("is in use by another process")
)

// Location says where a store lives. The zero value is in memory.
type Location struct {
	Dir      string
	Key      string // a passphrase, or empty
	ReadOnly bool
}

// Store is a workspace's database. It is safe for concurrent use. Each change is all or nothing,
// and on the disk when it returns.
type Store struct {
	mu   sync.Mutex
	conn *sqlite3.Conn // nil once closed
	lock *flock.Flock
	// joined is set on the handle that Atomically lends.
	joined bool
}

// Open opens a store, and makes it if it is not there, unless it is read-only.
func Open(ctx context.Context, at Location) (*Store, error) {
	s := &Store{}
	if err := s.open(ctx, at); err != nil {
		if errors.Is(err, sqlite3.NOTADB) {
			err = fmt.Errorf("workspace %s cannot be read: it is encrypted and needs its key, the key is wrong or not wanted, or %s is damaged", at.Dir, File)
		}
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, at Location) (err error) {
	name := ":memory:"
	if at.Dir != "" {
		if name, err = s.claim(ctx, at); err != nil {
			return err
		}
	}
	if s.conn, err = sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, maxBytes), name); err != nil {
		return fmt.Errorf("open workspace %s: %w", at.Dir, err)
	}
	return s.use(ctx, "open workspace "+at.Dir, func() error {
		if at.Dir != "" && at.Key != "" {
			if err := s.conn.Exec("PRAGMA textkey = " + sqlite3.Quote(norm.NFC.String(at.Key))); err != nil {
				return err
			}
		}
		// The default journal is deleted after each change, so with secure_delete no file keeps removed text.
		err := cmp.Or(fts5.Register(s.conn), s.conn.BusyTimeout(patience),
			s.conn.Exec(`PRAGMA temp_store = memory; PRAGMA foreign_keys = on; PRAGMA secure_delete = on; PRAGMA synchronous = extra; PRAGMA trusted_schema = off`))
		var application, version, tables int
		err = cmp.Or(err, s.scan(`SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`, nil, &application, &version, &tables))
		switch {
		case err != nil:
			return err
		case tables == 0 && !at.ReadOnly:
			return s.transaction(func() error {
				return s.conn.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d;\n%s", applicationID, schemaVersion, schema))
			})
		case application != applicationID:
			return fmt.Errorf("%s is not a divkv workspace", File)
		case version != schemaVersion:
			return fmt.Errorf("its format is version %d, and this program reads %d; use a newer divkv", version, schemaVersion)
		case at.ReadOnly:
			// Opened for writing all the same, so that it can roll back what a killed writer left.
			return s.conn.Exec(`PRAGMA query_only = on`)
		}
		return nil
	})
}

// claim makes the folder and takes its lock, unless it is only read, and returns the database's URI.
func (s *Store) claim(ctx context.Context, at Location) (string, error) {
	path, err := filepath.Abs(filepath.Join(at.Dir, File))
	if err != nil {
		return "", err
	}
	query := url.Values{"mode": {"rw"}}
	if at.Key != "" {
		query.Set("vfs", "adiantum")
	}
	uri := url.URL{Scheme: "file", Opaque: strings.ReplaceAll(url.PathEscape(filepath.ToSlash(path)), "%2F", "/"), RawQuery: query.Encode()}
	_, err = os.Stat(path)
	if missing := errors.Is(err, fs.ErrNotExist); missing && at.ReadOnly {
		return "", fmt.Errorf("there is no workspace in %s", at.Dir)
	} else if at.ReadOnly {
		return uri.String(), err
	} else if missing {
		// SQLite would make the file readable by all.
		if err = os.MkdirAll(at.Dir, 0o700); err == nil {
			err = touch(path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("workspace %s: %w", at.Dir, err)
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.lock = flock.New(filepath.Join(at.Dir, "lock"), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	// Any other failure is that of a file system with no locks, as on some clusters, where SQLite's own must do.
	_, err = s.lock.TryLockContext(waiting, 100*time.Millisecond)
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return "", fmt.Errorf("workspace %s: %w", at.Dir, err)
	}
	if err != nil && waiting.Err() != nil {
		return "", cmp.Or(ctx.Err(), fmt.Errorf("workspace %s %w; try again when that has ended", at.Dir, ErrBusy))
	}
	return uri.String(), nil
}

func touch(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// Close frees the store. Closing it again does nothing.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.conn.Close()
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	s.conn, s.lock = nil, nil
	return err
}

// Atomically makes the changes that f makes to tx all or nothing. f uses no other handle on the store.
func (s *Store) Atomically(ctx context.Context, f func(tx *Store) error) error {
	var failure error
	err := s.change(ctx, "save the workspace", func() error {
		failure = f(&Store{conn: s.conn, joined: true})
		return failure
	})
	return cmp.Or(failure, err)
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
	case errors.Is(err, sqlite3.IOERR_WRITE):
		return fmt.Errorf("%s: %w: a write failed, so the disk may be full or over its quota", action, err)
	default:
		return fmt.Errorf("%s: %w", action, err)
	}
}

// change is use, in a transaction.
func (s *Store) change(ctx context.Context, action string, f func() error) error {
	return s.use(ctx, action, func() error { return s.transaction(f) })
}

// transaction joins that of Atomically if there is one, which a failure then ends.
func (s *Store) transaction(f func() error) error {
	if s.joined && s.conn.GetAutocommit() {
		return errors.New("an earlier failure has rolled the change back")
	} else if s.joined {
		return f()
	}
	tx, err := s.conn.BeginImmediate()
	if err != nil {
		return err
	}
	if err = f(); err == nil {
		err = tx.Commit()
	}
	if !s.conn.GetAutocommit() { // a full disk has rolled back already
		err = errors.Join(err, tx.Rollback())
	}
	return err
}
