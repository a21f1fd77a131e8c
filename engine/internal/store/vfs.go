package store

import (
	"errors"
	"io/fs"
	"os"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
	"github.com/ncruces/go-sqlite3/vfs/adiantum"
)

// fileSystem is a way for SQLite to reach a database's files.
type fileSystem struct {
	name    string
	pragmas string // which a connection through it needs first
}

var (
	writingVFS = register("divkv-writing", vfs.Find(""), "")
	readingVFS = register("divkv-reading", reading{vfs.Find("")}, "")
	// An exclusive lock needs no shared memory for a log, and a writable schema lets a file be shorter than its header says.
	copyingVFS = register("divkv-copying", copying{vfs.Find("")}, "PRAGMA locking_mode = exclusive; PRAGMA writable_schema = on;")
)

func register(name string, files vfs.VFS, pragmas string) fileSystem {
	v := fileSystem{name, pragmas}
	vfs.Register(v.named(false), scrubbing{files})
	vfs.Register(v.named(true), scrubbing{adiantum.Wrap(files, nil)})
	return v
}

func (v fileSystem) named(encrypted bool) string {
	if encrypted {
		return v.name + "-encrypted"
	}
	return v.name
}

// reading opens a file for writing where it may, so that it can roll back what a killed writer left, and
// else only for reading.
type reading struct{ vfs.VFS }

func (r reading) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	if file, granted, err := vfsutil.WrapOpenFilename(r.VFS, name, flags); err == nil {
		return file, granted, nil
	}
	return vfsutil.WrapOpenFilename(r.VFS, name, flags&^(vfs.OPEN_READWRITE|vfs.OPEN_CREATE)|vfs.OPEN_READONLY)
}

// copying reads each file into memory, and changes nothing on the disk.
type copying struct{ vfs.VFS }

func (copying) Open(name string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	data, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, flags, vfs.SystemError(err, sqlite3.CANTOPEN)
	}
	return &copied{data}, flags, nil
}

func (copying) Delete(string, bool) error { return nil }

// copied is a file that one connection has to itself.
type copied struct{ vfsutil.SliceFile }

func (*copied) Lock(vfs.LockLevel) error         { return nil }
func (*copied) Unlock(vfs.LockLevel) error       { return nil }
func (*copied) CheckReservedLock() (bool, error) { return false, nil }
