package mapped

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// stamp is what a write to a file alters. Times are in nanoseconds.
type stamp struct {
	size     int64
	modified int64 // which cp -p sets back
	changed  int64 // which nothing sets back, but which chmod, renaming and unlinking move too
}

// Check returns an error if Data may no longer be what was opened. A mapping shows what is copied
// over its file. One that is replaced by a rename, or deleted, stays as it was.
func (f *File) Check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.check()
}

func (f *File) check() error {
	now, err := stampOf(f.file)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", f.Path, err)
	case now.size < int64(len(f.Data)):
		return f.cut()
	case now.size != f.opened.size || now.modified != f.opened.modified:
		return f.overwritten()
	case now == f.opened || f.digest == nil:
		return nil
	}
	digest, err := f.read()
	if err != nil {
		return err
	}
	if !bytes.Equal(digest, f.digest) {
		f.opened.size = -1 // so that it is not read at every check
		return f.overwritten()
	}
	f.opened = now
	return nil
}

func (f *File) overwritten() error {
	return fmt.Errorf("%s was written to while it was in use; start again, and replace such a file by renaming another over it", f.Path)
}

// SHA256 returns the digest of the file as it was opened, or an error if that is lost.
func (f *File) SHA256() ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.digest != nil {
		return f.digest, nil
	}
	digest, err := f.read()
	if err != nil {
		return nil, err
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	// With no digest to compare, any change to a file that can still be reached may have been a write.
	if now, err := stampOf(f.file); err != nil || now != f.opened && f.stillAtPath() {
		return nil, f.overwritten()
	}
	f.digest = digest
	return digest, nil
}

func (f *File) stillAtPath() bool {
	own, _ := f.file.Stat() // SameFile is false of nil
	other, _ := os.Stat(f.Path)
	return os.SameFile(own, other)
}

func (f *File) read() ([]byte, error) {
	h := sha256.New()
	n, err := io.CopyBuffer(h, io.NewSectionReader(f.file, 0, int64(len(f.Data))), make([]byte, 1<<18))
	if err == nil && n < int64(len(f.Data)) {
		err = f.cut()
	}
	return h.Sum(nil), err
}

// blobDigest returns the digest that names a blob in the Hugging Face cache, if path links to one.
// The link is made last, so a blob that has changed since may hold anything.
func blobDigest(path string, blob stamp) []byte {
	target, err := os.Readlink(path)
	if err != nil || filepath.Base(filepath.Dir(target)) != "blobs" {
		return nil
	}
	digest, err := hex.DecodeString(filepath.Base(target))
	if err != nil || len(digest) != sha256.Size {
		return nil
	}
	if linked, err := linkTime(path); err != nil || blob.changed > linked {
		return nil
	}
	return digest
}
