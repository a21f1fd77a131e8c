package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

// pause is how long requests fail at once after a failure, in units of the store's patience.
const pause = 3

// A breaker remembers the last failure, so that an outage costs one wait and not one per blob.
type breaker struct {
	mu    sync.Mutex
	cause error
	until time.Time
}

func (b *breaker) trip(cause error, d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cause, b.until = cause, time.Now().Add(d)
}

func (b *breaker) err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.until) {
		return b.cause
	}
	return nil
}

// A request is one operation on a bucket, which is cancelled when it stalls.
type request struct {
	bucket  *bucket
	breaker *breaker // tripped when the server refuses; may be nil
	caller  context.Context
	ctx     context.Context
	cancel  context.CancelFunc
	stall   *time.Timer
}

func (b *bucket) begin(caller context.Context, br *breaker) *request {
	ctx, cancel := context.WithCancel(caller)
	return &request{b, br, caller, ctx, cancel, time.AfterFunc(b.patience, cancel)}
}

func (r *request) progress() { r.stall.Reset(r.bucket.patience) }

func (r *request) end() {
	r.stall.Stop()
	r.cancel()
}

// fail explains err and trips the breakers. An outage stops reads and writes; a
// refusal stops only its own kind, so that keys that may only read stay useful.
func (r *request) fail(err error) error {
	if err == nil {
		return nil
	}
	if r.caller.Err() != nil {
		return r.caller.Err()
	}
	b := r.bucket
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case answered && reply.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answered:
		err = refusal(reply)
	case r.ctx.Err() != nil:
		err = fmt.Errorf("no answer for %s", b.patience)
	default:
		// The URL names one blob, and the breaker repeats this error for others.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
	}
	err = fmt.Errorf("%s at %s: %w", b.url(), b.client.EndpointURL().Host, err)
	if !answered || reply.StatusCode >= http.StatusInternalServerError && reply.StatusCode != http.StatusInsufficientStorage {
		b.reads.trip(err, pause*b.patience)
		b.writes.trip(err, pause*b.patience)
	} else if r.breaker != nil {
		r.breaker.trip(err, pause*b.patience)
	}
	return err
}

// refusal leaves out the server's own message, which may repeat the request's credentials.
func refusal(reply minio.ErrorResponse) error {
	hint := ""
	switch {
	case reply.Code == minio.NoSuchBucket:
		hint = "; create the bucket first"
	case reply.Code == minio.AuthorizationHeaderMalformed || reply.StatusCode == http.StatusMovedPermanently:
		hint = "; check AWS_REGION"
	case reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized:
		hint = "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or the profile's keys, and what they may do"
	}
	return fmt.Errorf("the server answered %.64q%s", reply.Code, hint)
}
