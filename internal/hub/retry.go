package hub

import (
	"context"
	"errors"
	"time"
)

const (
	// attempts is how often in a row a request may fail, and firstPause the wait before the second, which doubles.
	attempts   = 4
	firstPause = 100 * time.Millisecond
	// longestPause is the most that the Hub may ask for. Beyond it, the user is told how long to wait.
	longestPause = time.Minute
)

// transient marks a failure that another attempt may not meet.
type transient struct {
	error
	pause time.Duration // that the server asked for
}

func (t transient) Unwrap() error { return t.error }

// retry repeats try after transient failures. Those that advanced are not counted.
func retry(ctx context.Context, try func() (advanced bool, err error)) error {
	for failures := 0; ; {
		advanced, err := try()
		failure, again := errors.AsType[transient](err)
		if !again || failure.pause > longestPause {
			return err
		}
		if advanced {
			failures = 0
		}
		if failures++; failures == attempts {
			return err
		}
		if err := sleep(ctx, failure.pause+firstPause<<(failures-1)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
