// Package blob keeps named runs of bytes in a folder or an S3-compatible store.
// It knows nothing of what they hold.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"
)

// A Store is the blobs directly under one location. Names have no separator.
// Any number of goroutines, processes and machines may use a location at once.
type Store interface {
	// Location opens this store from any working folder, and never another under other AWS settings.
	Location() string
	// Open returns a blob and its size, or an error that wraps fs.ErrNotExist.
	Open(ctx context.Context, name string) (io.ReadCloser, int64, error)
	// Put stores the parts end to end. Readers see all of the blob or none of it,
	// but a power cut may leave it damaged.
	Put(ctx context.Context, name string, parts ...[]byte) error
	// Delete returns nil only when no part or version of the blobs is left.
	Delete(ctx context.Context, names ...string) error
	// Evict is a cheaper Delete for making room, which promises nothing after a
	// power cut and does not wait on a store that is down.
	Evict(ctx context.Context, names ...string) error
	// List returns every blob, in no order.
	List(ctx context.Context) ([]Info, error)
	// Touch sets a blob's time to now, and reports whether the store could.
	Touch(name string) bool
}

// Info describes a stored blob.
type Info struct {
	Name string
	Size int64
	Time time.Time // of the last Put or Touch
}

// Open returns the store at a folder or at s3://BUCKET/PREFIX, without touching
// either. A request to S3 fails once it has made no progress for patience.
func Open(location string, patience time.Duration) (Store, error) {
	remote, err := isS3(location)
	if err != nil {
		return nil, err
	}
	if remote {
		return openBucket(location, patience)
	}
	dir, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	return folder(dir), nil
}

// isS3 refuses other URLs, which would otherwise become folders named "gs:".
// It does not quote them, since a URL may hold a password.
func isS3(location string) (bool, error) {
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return false, errors.New("the location is empty; give a path or s3://BUCKET/…")
	case !isURL || strings.ContainsAny(scheme, `/\`):
		return false, nil
	case strings.EqualFold(scheme, "s3"):
		return true, nil
	}
	return false, fmt.Errorf("%s:// is not a kind of location; give a path or s3://BUCKET/…, with the server in AWS_ENDPOINT_URL", scheme)
}
