package hub

import (
	"context"
	"io"

	"github.com/divkv/divkv/internal/filelock"
)

// lock takes the lock that huggingface_hub takes, and calls waiting now and then
// while another holds it. Closing frees it.
func lock(ctx context.Context, path string, waiting func()) (io.Closer, error) {
	f, err := create(path)
	if err != nil {
		return nil, err
	}
	if err := filelock.Lock(ctx, f, waiting); err != nil {
		_ = f.Close() // nothing was written
		return nil, err
	}
	return f, nil
}
