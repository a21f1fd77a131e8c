package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// singlePatience is long because the caller of Create or Read has nothing to fall back on.
const singlePatience = 30 * time.Second

// Create stores data at a file path or at s3://BUCKET/KEY, in place of what was
// there. A file is written whole or not at all, synced, with mode 0600.
func Create(ctx context.Context, location string, data []byte) error {
	store, name, err := openSingle(location)
	if err != nil {
		return err
	}
	if store != nil {
		return store.Put(ctx, name, data)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := createFile(location, data); err != nil {
		return fmt.Errorf("write %s: %w", location, explainFull(filepath.Dir(location), err))
	}
	return nil
}

func createFile(path string, data []byte) error {
	// The rename would replace a link or a device, where the user means to write through it.
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return errors.New("it is not an ordinary file")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".divkv-partial-*")
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return syncFolder(filepath.Dir(path))
}

// ErrTooLarge is in the error of Read for what is over its limit.
var ErrTooLarge = errors.New("is larger than the limit")

// Read returns the bytes at a file path or at s3://BUCKET/KEY, and refuses more
// than limit of them. If there is nothing there, the error wraps fs.ErrNotExist.
func Read(ctx context.Context, location string, limit int64) ([]byte, error) {
	store, name, err := openSingle(location)
	if err != nil {
		return nil, err
	}
	if store == nil {
		store, name = folder(filepath.Dir(location)), filepath.Base(location)
	}
	body, size, err := store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if size <= limit {
		// A pipe has no size to go by, so the limit holds for the reading too.
		data := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
		if size, err = data.ReadFrom(io.LimitReader(body, min(limit, math.MaxInt64-1)+1)); err != nil {
			return nil, err
		}
		if size <= limit {
			return data.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s %w of %d bytes", location, ErrTooLarge, limit)
}

// openSingle splits the location of one blob in S3. For a file, the store is nil.
func openSingle(location string) (store Store, name string, err error) {
	if remote, err := isS3(location); !remote {
		return nil, "", err
	}
	cut := strings.LastIndexByte(location, '/')
	if cut < len("s3://") || cut == len(location)-1 {
		return nil, "", errors.New("the location names no object; give s3://BUCKET/KEY")
	}
	store, err = Open(location[:cut], singlePatience)
	return store, location[cut+1:], err
}
