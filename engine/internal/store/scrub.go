package store

import (
	"encoding/binary"

	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

// scrubbing zeroes the unused middle of each page that it writes to a database. When SQLite moves rows between
// pages it leaves copies there, which secure_delete does not reach when the rows are deleted later.
type scrubbing struct{ vfs.VFS }

func (s scrubbing) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	file, granted, err := vfsutil.WrapOpenFilename(s.VFS, name, flags)
	if err != nil || flags&vfs.OPEN_MAIN_DB == 0 {
		return file, granted, err
	}
	return &scrubbed{File: file}, granted, nil
}

type scrubbed struct {
	vfs.File
	page []byte
}

// WriteAt is given one whole page at a time.
func (f *scrubbed) WriteAt(page []byte, offset int64) (int, error) {
	f.page = append(f.page[:0], page...)
	clear(unallocated(f.page))
	return f.File.WriteAt(f.page, offset)
}

// unallocated returns what lies between the cell pointers and the cells of a b-tree page, as
// https://sqlite.org/fileformat2.html#b_tree_pages lays it out. The first page starts with sqliteMagic and holds no
// record. Every other kind starts with a page's number, whose first byte is 0 or 1 within maxPages.
func unallocated(page []byte) []byte {
	var header int
	switch page[0] {
	case 0x0a, 0x0d: // a leaf
		header = 8
	case 0x02, 0x05:
		header = 12
	default:
		return nil
	}
	from, to := header+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	if from > to || to > len(page) {
		return nil
	}
	return page[from:to]
}

// maxPages is 128 GiB of them.
const maxPages = 1<<25 - 1

// DeviceCharacteristics leaves out batches of writes, whose methods are not passed on.
func (f *scrubbed) DeviceCharacteristics() vfs.DeviceCharacteristic {
	return f.File.DeviceCharacteristics() &^ vfs.IOCAP_BATCH_ATOMIC
}

// SQLite looks for these methods on the outermost file.

func (f *scrubbed) Unwrap() vfs.File                { return f.File }
func (f *scrubbed) SharedMemory() vfs.SharedMemory  { return vfsutil.WrapSharedMemory(f.File) }
func (f *scrubbed) LockState() vfs.LockLevel        { return vfsutil.WrapLockState(f.File) }
func (f *scrubbed) HasMoved() (bool, error)         { return vfsutil.WrapHasMoved(f.File) }
func (f *scrubbed) BusyHandler(handler func() bool) { vfsutil.WrapBusyHandler(f.File, handler) }
func (f *scrubbed) Pragma(name, value string) (string, error) {
	return vfsutil.WrapPragma(f.File, name, value)
}
