// Package filelock keeps two processes from writing one thing.
package filelock

import (
	"context"
	"os"
	"time"
)

// Lock locks f, and calls waiting now and then while another holds it. Closing f frees it, as does
// the end of the process. The file must stay: removing it would let two processes lock different files.
func Lock(ctx context.Context, f *os.File, waiting func()) error {
	for heldByAnother(f) {
		waiting()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
