package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"golang.org/x/text/unicode/norm"
)

const (
	// File is the database's name in a workspace's folder.
	File = "workspace.db"
	// creatingFile is there until a new database has its tables, and so tells it from one that was emptied.
	creatingFile = "creating"
	// sqliteMagic starts a database that is in the clear.
	sqliteMagic = "SQLite format 3\x00"

	// maxBytes bounds the database in memory. It is taken only as it is used.
	maxBytes = math.MaxInt32
	// patience is how long one process waits for another.
	patience = 5 * time.Second
)

var (
	// ErrBusy is in the error when another process is writing the workspace.
	ErrBusy = errors.New("is in use by another process")
	// ErrNoWorkspace is in the error of opening, for reading, a folder that holds none.
	ErrNoWorkspace = errors.New("there is no workspace")
	// ErrKey is in the error of opening a workspace without its key, or with one that it does not have.
	ErrKey = errors.New("cannot be read")
)

// Location says where a store lives. The zero value is in memory.
type Location struct {
	Dir string
	Key string // a passphrase, or empty
	// KeyIfNeeded opens a database that is in the clear as it is, though there is a Key.
	KeyIfNeeded bool
	ReadOnly    bool
}

// Open opens a store, and makes it if it is not there, unless it is read-only. One of an earlier format is
// migrated, unless it is read-only.
func Open(ctx context.Context, at Location) (_ *Store, err error) {
	s := &Store{}
	switch {
	case at.Dir == "":
		s.conn, err = openToWrite(ctx, Location{}, true)
	case at.ReadOnly:
		if at, err = inspect(at); err == nil {
			s.conn, err = openToRead(ctx, at)
		}
	default:
		if s.lock, err = claim(ctx, at.Dir); err != nil {
			return nil, err
		}
		if at, err = inspect(at); err == nil || errors.Is(err, ErrNoWorkspace) {
			s.conn, err = openToWrite(ctx, at, err != nil)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.encrypted = at.Dir != "" && at.Key != ""
	return s, nil
}

// claim makes a folder and takes its lock.
func claim(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("workspace %s: %w", dir, err)
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	_, err := lock.TryLockContext(waiting, 100*time.Millisecond)
	switch _, unopened := errors.AsType[*fs.PathError](err); {
	case unopened:
		return nil, fmt.Errorf("workspace %s cannot be written: %w", dir, err)
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && waiting.Err() != nil:
		return nil, fmt.Errorf("workspace %s %w; try again when that has ended", dir, ErrBusy)
	}
	// Any other failure is that of a file system with no locks, as on some clusters, where SQLite's own must do.
	return lock, nil
}

// inspect checks the start of a database, and returns its location with the key that it needs.
func inspect(at Location) (Location, error) {
	_, finished := os.Stat(filepath.Join(at.Dir, creatingFile))
	file, err := os.Open(filepath.Join(at.Dir, File))
	if errors.Is(err, fs.ErrNotExist) {
		return at, fmt.Errorf("%w in %s", ErrNoWorkspace, at.Dir)
	} else if err != nil {
		return at, fmt.Errorf("workspace %s: %w", at.Dir, err)
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, int64(len(sqliteMagic))))
	switch clear := string(head) == sqliteMagic; {
	case err != nil:
		return at, fmt.Errorf("workspace %s: %w", at.Dir, err)
	case finished == nil:
		return at, fmt.Errorf("%w in %s", ErrNoWorkspace, at.Dir)
	case len(bytes.Trim(head, "\x00")) == 0:
		return at, &DamageError{Dir: at.Dir, Cause: errEmptied}
	case clear && at.KeyIfNeeded:
		at.Key = ""
	case clear && at.Key != "":
		return at, fmt.Errorf("workspace %s %w with a key, as it is not encrypted; give none, or export it and import that under the key",
			at.Dir, ErrKey)
	case !clear && at.Key == "":
		return at, fmt.Errorf("workspace %s %w: it is encrypted and needs its key, or %s is damaged", at.Dir, ErrKey, File)
	}
	return at, nil
}

func openToWrite(ctx context.Context, at Location, create bool) (*connection, error) {
	marker := filepath.Join(at.Dir, creatingFile)
	if create && at.Dir != "" {
		// SQLite would make the file readable by all.
		for _, path := range []string{marker, filepath.Join(at.Dir, File)} {
			if err := touch(path, 0o600); err != nil {
				return nil, fmt.Errorf("workspace %s: %w", at.Dir, err)
			}
		}
	}
	return connect(ctx, at, writingVFS, func(c *connection) error {
		version, err := format(c)
		if err != nil {
			return err
		}
		if version == 0 && !create {
			return &DamageError{Dir: at.Dir, Cause: errEmptied}
		}
		if err := c.log.resume(c); err != nil {
			return err
		}
		if err := migrate(c, version); err != nil || at.Dir == "" {
			return err
		}
		if create {
			return os.Remove(marker)
		}
		return adoptUnswept(c)
	})
}

// openToRead needs no write. If what a killed writer left cannot be rolled back in place, or the file is cut
// short, it reads a copy in memory.
func openToRead(ctx context.Context, at Location) (*connection, error) {
	prepare := func(c *connection) error {
		version, err := format(c)
		if err != nil {
			return err
		}
		if version == 0 {
			return &DamageError{Dir: at.Dir, Cause: errEmptied}
		}
		if err := adapt(c, version); err != nil {
			return err
		}
		return c.Exec(`PRAGMA query_only = on`)
	}
	c, first := connect(ctx, at, readingVFS, prepare)
	if _, ofSQLite := errors.AsType[sqlite3.ErrorCode](first); !ofSQLite {
		return c, first
	}
	c, err := connect(ctx, at, copyingVFS, prepare)
	if err != nil {
		return nil, first
	}
	c.copied = true
	c.damage, _ = errors.AsType[*DamageError](first)
	return c, nil
}

// connect opens a database, and has prepare see to its format.
func connect(ctx context.Context, at Location, v fileSystem, prepare func(*connection) error) (*connection, error) {
	name := ":memory:"
	if at.Dir != "" {
		path, err := filepath.Abs(filepath.Join(at.Dir, File))
		if err != nil {
			return nil, err
		}
		query := url.Values{"mode": {"rw"}, "vfs": {v.named(at.Key != "")}}
		name = "file:" + strings.ReplaceAll(url.PathEscape(filepath.ToSlash(path)), "%2F", "/") + "?" + query.Encode()
	}
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, maxBytes), name)
	if err != nil {
		return nil, fmt.Errorf("open workspace %s: %w", at.Dir, err)
	}
	c := &connection{Conn: conn, dir: at.Dir, outdated: outdated{}}
	idle := c.SetInterrupt(ctx)
	if err = configure(c, at.Key, v); err == nil {
		err = prepare(c)
	}
	switch c.SetInterrupt(idle); {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, sqlite3.NOTADB) && at.Key != "":
		err = fmt.Errorf("workspace %s %w: it needs its key, which this is not, or %s is damaged", at.Dir, ErrKey, File)
	default:
		err = explain(at.Dir, "open workspace "+at.Dir, err)
	}
	return nil, errors.Join(err, c.Close())
}

func configure(c *connection, key string, v fileSystem) error {
	if key != "" {
		if err := c.Exec("PRAGMA textkey = " + sqlite3.Quote(norm.NFC.String(key))); err != nil {
			return err
		}
	}
	if err := c.BusyTimeout(patience); err != nil {
		return err
	}
	// The journal is deleted after each change, so with secure_delete and scrubbing no file keeps removed text.
	err := c.Exec(v.pragmas + `PRAGMA temp_store = memory; PRAGMA foreign_keys = on; PRAGMA secure_delete = on;
		PRAGMA synchronous = extra; PRAGMA trusted_schema = off; PRAGMA max_page_count = ` + strconv.Itoa(maxPages))
	if err != nil {
		return err
	}
	// This reads the database, so it comes after all that says how.
	if err := c.stemmer.register(c); err != nil {
		return err
	}
	return c.CreateFunction("crc32", 1, sqlite3.DETERMINISTIC|sqlite3.DIRECTONLY, crc32Function)
}

func touch(path string, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	return f.Close()
}
