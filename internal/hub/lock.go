package hub

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lock takes the lock that huggingface_hub takes, and calls waiting now and then
// while another holds it. Closing frees it.
func lock(ctx context.Context, path string, waiting func()) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666))
	for {
		locked, err := file.TryLock()
		if _, unopened := errors.AsType[*fs.PathError](err); unopened {
			return nil, err
		}
		// Some cluster file systems have no locks. Two downloads there write the same bytes.
		if locked || err != nil {
			return file, nil //nolint:nilerr // see above
		}
		waiting()
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
