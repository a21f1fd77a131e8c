package hub

import (
	"context"
	"io"
	"time"
)

// lock takes the lock that huggingface_hub takes, and calls waiting now and then
// while another holds it. Closing frees it, as does the end of the process. The
// file stays: removing it would let two processes lock different files.
func lock(ctx context.Context, path string, waiting func()) (io.Closer, error) {
	f, err := create(path)
	if err != nil {
		return nil, err
	}
	for lockedByAnother(f) {
		waiting()
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			_ = f.Close() // nothing was written
			return nil, err
		}
	}
	return f, nil
}
