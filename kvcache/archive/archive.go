// Package archive stores immutable KV segments by cache key, in a folder or an
// S3-compatible store, where they outlast the process. It is a cache: losing an
// entry costs the time to encode it again. It knows nothing of pools or pages.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/divkv/divkv/internal/blob"
)

// patience is how long a request to S3 may go without progress. A turn that
// waits longer would have done better to encode.
const patience = 3 * time.Second

// ErrDamaged is wrapped by the error of a Get that found a bad entry.
var ErrDamaged = errors.New("damaged entry")

// Options are the settings of an Archive.
type Options struct {
	// Bytes bounds the size of all entries at the location; zero is no bound.
	// Every further Archive that writes there may add a sixteenth to it.
	Bytes int64
	// Secret is empty, or 32 random bytes that encrypt entries and hide their keys.
	Secret []byte
}

// An Archive is safe for concurrent use, and any number of processes and
// machines may share its location. It needs no closing.
type Archive struct {
	store  blob.Store
	format format
	budget *budget
}

// Open returns the archive in a folder or at s3://BUCKET/PREFIX, and touches
// neither: the first Put creates the folder. S3 is configured as AWS's SDKs
// are, by the AWS_ variables and the files in ~/.aws.
func Open(location string, o Options) (*Archive, error) {
	if o.Bytes < 0 {
		return nil, fmt.Errorf("archive: the budget of %d bytes is negative", o.Bytes)
	}
	format, err := newFormat(o.Secret)
	if err != nil {
		return nil, wrap(err)
	}
	store, err := blob.Open(location, patience)
	if err != nil {
		return nil, wrap(err)
	}
	return &Archive{store, format, newBudget(store, o.Bytes)}, nil
}

// Location returns a location that opens this archive from any working folder. That of S3 includes
// the endpoint, and fails to open while the AWS settings name another.
func (a *Archive) Location() string { return a.store.Location() }

// Name returns the name of key's entry under the location, for Purge.
func (a *Archive) Name(key [32]byte) string { return a.format.id(key).name() }

// Get returns the size bytes stored under key, or nil and no error if there are
// none. An entry that fails its checks is removed, and the error wraps ErrDamaged.
func (a *Archive) Get(ctx context.Context, key [32]byte, size int) ([]byte, error) {
	if size < 0 {
		return nil, fmt.Errorf("archive: the size %d is negative", size)
	}
	id := a.format.id(key)
	entry, stored, err := a.store.Open(ctx, id.name())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, wrap(err)
	}
	data, err := a.format.read(entry, stored, id, size)
	_ = entry.Close() // it was only read
	if errors.Is(err, ErrDamaged) {
		return nil, errors.Join(fmt.Errorf("archive: %s in %s: %w", id.name(), a.Location(), err), a.Delete(ctx, key))
	}
	if err != nil {
		return nil, wrap(err)
	}
	if a.store.Touch(id.name()) {
		a.budget.used(id.name())
	}
	return data, nil
}

// Put stores data under key, and evicts entries to make room: the least recently
// used in a folder, the oldest in S3. It does not keep data.
func (a *Archive) Put(ctx context.Context, key [32]byte, data []byte) error {
	id := a.format.id(key)
	return wrap(a.budget.spend(ctx, id.name(), a.format.size(len(data)), func() error {
		header, body := a.format.encode(id, data)
		return a.store.Put(ctx, id.name(), header, body)
	}))
}

// Delete removes the keys' entries, with their partial files and old versions.
// It returns nil only when all are gone, and tries even during an outage.
func (a *Archive) Delete(ctx context.Context, keys ...[32]byte) error {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = a.Name(key)
	}
	if err := a.store.Delete(ctx, names...); err != nil {
		return wrap(err)
	}
	a.budget.deleted(names)
	return nil
}

// Purge is Delete for one who has kept a Location and Names, and needs no secret.
// It refuses a name that is not an entry's, so it cannot remove other files.
func Purge(ctx context.Context, location string, names ...string) error {
	for _, name := range names {
		if !entryName.MatchString(name) {
			return fmt.Errorf("archive: %.80q is not the name of an entry", name)
		}
	}
	store, err := blob.Open(location, patience)
	if err != nil {
		return wrap(err)
	}
	return wrap(store.Delete(ctx, names...))
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("archive: %w", err)
}
