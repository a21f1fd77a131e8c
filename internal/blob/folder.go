package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// partials holds files named NAME.RANDOM while they are written. They have a
	// folder to themselves so that finding them does not take a listing of the store.
	partials = ".divkv-partial"
	// abandoned is the time without a write after which a partial file's writer counts as dead.
	abandoned = time.Minute
)

// A folder is a Store at an absolute path.
type folder string

func (d folder) Location() string { return string(d) }

func (d folder) path(name string) string { return filepath.Join(string(d), name) }

func (d folder) Open(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	f, err := os.Open(d.path(name))
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

func (d folder) Put(ctx context.Context, name string, parts ...[]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_ = d.removePartials(nil) // what cannot be removed now is tried again by the next Put
	return explainFull(string(d), d.write(name, parts))
}

func (d folder) write(name string, parts [][]byte) error {
	if err := os.MkdirAll(d.path(partials), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(d.path(partials), name+".*")
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err = f.Write(part); err != nil {
			break
		}
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), d.path(name))
	}
	if err != nil {
		_ = os.Remove(f.Name()) // else it is removed as abandoned
		// A Delete that took the partial file counts as coming after this Put.
		return unlessMissing(err)
	}
	d.Touch(name) // the kernel's own stamp is too coarse to order quick writes
	return nil
}

// removePartials removes the partial files of the named blobs, and all abandoned ones.
func (d folder) removePartials(names []string) error {
	files, err := os.ReadDir(d.path(partials))
	failures := []error{unlessMissing(err)}
	removed := false
	for _, file := range files {
		path := filepath.Join(d.path(partials), file.Name())
		if slices.Contains(names, strings.TrimSuffix(file.Name(), filepath.Ext(path))) {
			failures = append(failures, unlessMissing(os.Remove(path)))
			removed = true
		} else if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(path) // not what the caller asked to be rid of
		}
	}
	if removed {
		failures = append(failures, unlessMissing(syncFolder(d.path(partials))))
	}
	return errors.Join(failures...)
}

func (d folder) Delete(ctx context.Context, names ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Partial files go first: one that is renamed meanwhile is then met under its name. If one cannot
	// be removed, the rest still are.
	if err := errors.Join(d.removePartials(names), d.Evict(ctx, names...)); err != nil {
		return err
	}
	return unlessMissing(syncFolder(string(d)))
}

func (d folder) Evict(_ context.Context, names ...string) (first error) {
	for _, name := range names {
		if err := unlessMissing(os.Remove(d.path(name))); first == nil {
			first = err
		}
	}
	return first
}

func (d folder) List(ctx context.Context) ([]Info, error) {
	files, err := os.ReadDir(string(d))
	if err != nil {
		return nil, unlessMissing(err)
	}
	blobs := make([]Info, 0, len(files))
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() {
			blobs = append(blobs, Info{file.Name(), info.Size(), info.ModTime()})
		}
	}
	return blobs, ctx.Err()
}

func (d folder) Touch(name string) bool {
	now := time.Now()
	return os.Chtimes(d.path(name), now, now) == nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// syncFolder makes renames and removals outlast a power cut. Windows and some
// network file systems have no such call.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func explainFull(dir string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk under %s is full; free some space or choose another folder: %w", dir, err)
	}
	return err
}
