// Package mapped gives read-only access to a large file through memory, and turns the fault that
// follows when the file is cut short into an error. It knows nothing of what the file holds.
package mapped

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// File is a mapped file.
type File struct {
	Path string
	// Data is valid until Close. Read it inside Guard.
	Data []byte
	file *os.File
}

// Open maps a regular file that is not empty.
func Open(path string) (*File, error) {
	// Opening a named pipe would block.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty; download it again", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("map %s: %w", path, err), file.Close())
	}
	return &File{Path: path, Data: data, file: file}, nil
}

// IsLFSPointer reports whether data is the stand-in that git checks out without its LFS extension.
func IsLFSPointer(data []byte) bool {
	return bytes.HasPrefix(data, []byte("version https://git-lfs."))
}

// Guard runs read, and returns an error if the file has been cut short or a read of Data faults.
// It covers the calling goroutine only. A nil File stands for memory that cannot fault.
func (f *File) Guard(read func() error) (err error) {
	if f == nil {
		return read()
	}
	if err := f.checkSize(); err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = f.cut()
		default:
			panic(p)
		}
	}()
	err = read()
	// The rest of the page in which a file now ends reads as zeros, with no fault.
	if cut := f.checkSize(); cut != nil {
		return cut
	}
	return err
}

func (f *File) checkSize() error {
	info, err := f.file.Stat()
	if err == nil && info.Size() < int64(len(f.Data)) {
		return f.cut()
	}
	return err
}

func (f *File) cut() error {
	return fmt.Errorf("%s was cut short, or its disk failed, while it was being read; download it again", f.Path)
}

// Release takes the pages in and near part, a slice of Data, out of this process's resident
// memory. They stay readable. It does nothing on a nil File.
func (f *File) Release(part []byte) {
	if f == nil || len(part) == 0 {
		return
	}
	start := int(uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(&f.Data[0])))
	// A fault maps the neighbours of its page too, up to a huge page of them.
	const margin = 2 << 20
	release(f.Data[max(start-margin, 0)&^(os.Getpagesize()-1) : min(start+len(part)+margin, len(f.Data))])
}

// SHA256 returns the file's digest. A blob in the Hugging Face cache is named by it, and is not read.
func (f *File) SHA256() ([]byte, error) {
	if blob, err := filepath.EvalSymlinks(f.Path); err == nil && filepath.Base(filepath.Dir(blob)) == "blobs" {
		if sum, err := hex.DecodeString(filepath.Base(blob)); err == nil && len(sum) == sha256.Size {
			return sum, nil
		}
	}
	h := sha256.New()
	n, err := io.CopyBuffer(h, io.NewSectionReader(f.file, 0, int64(len(f.Data))), make([]byte, 1<<18))
	if err == nil && n < int64(len(f.Data)) {
		err = f.cut()
	}
	return h.Sum(nil), err
}

// Close unmaps the file.
func (f *File) Close() error {
	data := mmap.MMap(f.Data)
	return errors.Join(data.Unmap(), f.file.Close())
}
