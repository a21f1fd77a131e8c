package store

import (
	"context"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// sharedBytes is the least that the index of a log takes.
const sharedBytes = 32 << 10

// writeAhead is the state of a writer's write-ahead log. A database has one only for a long change, which it lets
// others read beside. At rest it has none, since reading through a log needs shared memory: that is lacking
// on a read-only or full disk, and between the hosts of a cluster.
type writeAhead struct {
	on bool
	// erased is set from the removal of text until the log and the pages that it replaces are gone.
	erased bool
}

// resume finds the log that a killed writer left.
func (w *writeAhead) resume(c *connection) error {
	var mode string
	err := c.scan(`PRAGMA journal_mode`, nil, &mode)
	w.on = mode == "wal"
	w.erased = w.on
	w.leave(c)
	return err
}

func (w *writeAhead) enter(c *connection) error {
	if w.on || c.dir == "" {
		return nil
	}
	path := filepath.Join(c.dir, File)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// With no room for the shared memory, a database that has a log could not even be read.
	if os.WriteFile(path+"-shm", make([]byte, sharedBytes), info.Mode()) != nil {
		_ = os.Remove(path + "-shm") // if it was made at all
		return nil
	}
	var mode string
	if err := c.scan(`PRAGMA journal_mode = wal`, nil, &mode); err != nil || mode != "wal" {
		return err
	}
	w.on = true
	return touch(path+"-wal", info.Mode()) // SQLite would make it readable by all
}

// leave moves the log into the database and ends it, as far as readers and the disk allow. What it holds is
// safe either way, and each later transaction tries again.
func (w *writeAhead) leave(c *connection) {
	if w.on {
		defer c.SetInterrupt(c.SetInterrupt(context.Background()))
		if _, _, err := c.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE); err != nil {
			return
		}
		var mode string
		w.on = c.scan(`PRAGMA journal_mode = delete`, nil, &mode) != nil || mode == "wal"
	}
	w.erased = false
}

// Lingering reports whether removed text may still be in the database's files, because another process was
// reading them or the disk is full. Every change tries again.
func (s *Store) Lingering() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn != nil && s.conn.log.erased
}
