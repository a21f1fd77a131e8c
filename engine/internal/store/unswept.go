package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// unsweptFile, beside a database of format 1, has a line for each UID of Unswept.
const unsweptFile = "unswept-v1.txt"

// Unswept returns, in order, the UIDs of revoked records that a stored export may still hold.
func (s *Store) Unswept(ctx context.Context) (uids []string, err error) {
	err = s.use(ctx, "list revoked records", func() error {
		if uids, err = list(s.conn, itself[string], `SELECT uid FROM unswept`); err != nil {
			return err
		}
		listed, _, err := readUnswept(s.conn.dir) // which only a writer adopts
		uids = append(uids, listed...)
		return err
	})
	slices.Sort(uids)
	return slices.Compact(uids), err
}

// SetUnswept adds UIDs to Unswept, or takes them out.
func (s *Store) SetUnswept(ctx context.Context, uids []string, unswept bool) error {
	return s.change(ctx, "note revoked records", func() error { return setUnswept(s.conn, uids, unswept) })
}

func setUnswept(c *connection, uids []string, unswept bool) error {
	sql := `INSERT OR IGNORE INTO unswept VALUES (?)`
	if !unswept {
		sql = `DELETE FROM unswept WHERE uid = ?`
	}
	return c.each(sql, len(uids), func(i int) []any { return []any{uids[i]} })
}

func readUnswept(dir string) (uids []string, found bool, err error) {
	if dir == "" {
		return nil, false, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, unsweptFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' }), err == nil, err
}

// adoptUnswept deletes the file only once its lines are in the database.
func adoptUnswept(c *connection) error {
	uids, found, err := readUnswept(c.dir)
	if !found {
		return err
	}
	if err := c.transaction(func() error { return setUnswept(c, uids, true) }); err != nil {
		return err
	}
	return os.Remove(filepath.Join(c.dir, unsweptFile))
}
