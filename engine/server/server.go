// Package server serves an engine over HTTP: OpenAI's API with tiers, routes for workspaces, and the
// inspector. It knows nothing of flags or of the cache. openapi.yaml describes every route.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/internal/wire"
	"github.com/divkv/divkv/kvcache/archive"
)

const (
	// patience is how long a client may take to send its headers, or to accept one write.
	patience       = 30 * time.Second
	keepAlive      = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	minKeyBytes    = 16
	// minLongestToken leaves room for a tokenizer that shortens a text as it normalises it.
	minLongestToken = 64
	// maxClosing is how many requests' workspaces may still be writing to the archive behind their replies.
	maxClosing = 64
)

// Options are a server's. The zero value of each field is its default.
type Options struct {
	// Name is the model's in the API, by default the one that the engine loaded.
	Name string
	// Settings are those of every turn, until a request gives its own. Their Tenant is not used.
	Settings engine.Settings
	// Reranker, if set, is the recall policy that a request may name as "rerank".
	Reranker recall.Policy

	// Keys maps each API key, of at least 16 bytes, to its tenant. With none, only loopback is served.
	// The tenant "operator" also sees the pools, and metrics summed over all tenants.
	Keys map[string]string
	// Hosts are the names, beside loopback's, that Host and Origin may have, such as a proxy's. They need Keys.
	Hosts []string

	// Dir keeps named workspaces, which are otherwise in memory.
	Dir string
	// Archive, if set, holds the KV of all workspaces, and may be shared with other servers.
	Archive *archive.Archive
	// Exports is a folder or s3://BUCKET/PREFIX that workspaces are pushed to and pulled from.
	Exports string

	// Batch is how many generations run at once, 8 by default, and should be the engine's. Queue is
	// how many more requests may wait: 64 by default, and none if negative.
	Batch, Queue int
	// Workspaces is the most that one tenant may have, 256 by default.
	Workspaces int
	// BodyBytes is the largest request, 32 MiB by default.
	BodyBytes int64
	// Timeout bounds a request, its wait included: 10 minutes by default.
	Timeout time.Duration
	// Idle is how long an unused workspace lasts in memory, an hour by default. One in Dir is only closed.
	Idle time.Duration
	// Drain is how long shutdown waits for requests, 30 seconds by default.
	Drain time.Duration

	// Log gets a line for each request, and warnings. It gets no content.
	Log *slog.Logger
}

// Check reports why these options cannot be served at an address.
func (o Options) Check(address net.Addr) error {
	for key, tenant := range o.Keys {
		if len(key) < minKeyBytes || tenant == "" {
			return fmt.Errorf("an API key needs a tenant and at least %d characters", minKeyBytes)
		}
	}
	switch {
	case len(o.Keys) == 0 && !isLoopback(address):
		return fmt.Errorf("%s can be reached from other machines, and so needs API keys; give --api-keys", address)
	case len(o.Keys) == 0 && len(o.Hosts) > 0:
		return errors.New("other host names need API keys; give --api-keys")
	case o.Batch < 0 || o.Workspaces < 0 || o.BodyBytes < 0 || o.Timeout < 0 || o.Idle < 0 || o.Drain < 0:
		return errors.New("a server's limits and timeouts cannot be negative")
	}
	if o.Exports != "" {
		if _, err := blob.Open(o.Exports, storePatience); err != nil {
			return fmt.Errorf("exports: %w", err)
		}
	}
	return o.Settings.Check()
}

func (o Options) withDefaults(model string) Options {
	o.Name, o.Batch, o.Queue = cmp.Or(o.Name, model), cmp.Or(o.Batch, 8), max(cmp.Or(o.Queue, 64), 0)
	o.Workspaces, o.BodyBytes = cmp.Or(o.Workspaces, 256), cmp.Or(o.BodyBytes, 32<<20)
	o.Timeout, o.Idle, o.Drain = cmp.Or(o.Timeout, 10*time.Minute), cmp.Or(o.Idle, time.Hour), cmp.Or(o.Drain, 30*time.Second)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return o
}

type server struct {
	Options
	engine  *engine.Engine
	info    engine.Info
	about   wire.Engine
	started time.Time
	guard   guard
	queue   queue
	metrics metrics
	plans   plans
	exports blob.Store // or nil
	// longestToken, in bytes, refuses a text without tokenizing it.
	longestToken int

	registry registry
	closing  chan struct{}
	// busy is read-locked by all that uses the engine, and locked for good by shutdown.
	busy sync.RWMutex
}

// Serve answers requests until ctx ends. It then takes no more, lets those that it has finish within
// Options.Drain, and closes its workspaces and the listener. The engine stays open.
func Serve(ctx context.Context, e *engine.Engine, listener net.Listener, options Options) error {
	s, err := newServer(e, listener.Addr(), options)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	return s.serve(ctx, listener)
}

func newServer(e *engine.Engine, address net.Addr, options Options) (s *server, err error) {
	if err := options.Check(address); err != nil {
		return nil, err
	}
	info := e.Info()
	options = options.withDefaults(info.Model)
	about := wire.NewEngine(info, e.Pools())
	about.Model = options.Name // its own may be a path
	s = &server{
		Options: options, engine: e, info: info, about: about, started: time.Now(), guard: newGuard(address, options),
		queue: newQueue(options.Batch, options.Queue), closing: make(chan struct{}, maxClosing),
	}
	for token := range int32(e.Tokenizer().Size()) {
		s.longestToken = max(s.longestToken, len(e.Tokenizer().Bytes(token)), minLongestToken)
	}
	if options.Exports != "" {
		s.exports, err = blob.Open(options.Exports, storePatience)
	}
	return s, err
}

func (s *server) serve(ctx context.Context, listener net.Listener) error {
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	web := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: patience, IdleTimeout: keepAlive, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	var background sync.WaitGroup
	background.Go(func() { s.tend(requests) })
	failed := make(chan error, 1)
	background.Go(func() { failed <- web.Serve(listener) })

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	drain := func(limit time.Duration) {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		_ = web.Shutdown(ctx) // what is left is ended below
	}
	drain(s.Drain)
	abort(&apiError{status: http.StatusServiceUnavailable, Code: "shutting_down", Message: "the server is shutting down"})
	drain(time.Second) // for those errors to be sent
	_ = web.Close()
	background.Wait()
	s.busy.Lock()
	for range maxClosing {
		s.closing <- struct{}{}
	}
	return errors.Join(err, s.closeWorkspaces())
}

// discard closes a workspace that served one request. That waits for the archive, so the reply does not.
func (s *server) discard(w *engine.Workspace) {
	s.closing <- struct{}{}
	go func() {
		defer func() { <-s.closing }()
		for _, warning := range w.Wait() {
			s.Log.Warn(warning)
		}
		_ = w.Close() // it is in memory
	}()
}
