// Package spill moves KV between the cache and an archive. An archive that fails costs only the time
// to encode again. The package knows nothing of SQL or of text.
package spill

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/kvcache/archive"
)

// fetchers is how many spans are read from an archive at once.
const fetchers = 4

// Pools runs work while nothing else uses the cache.
type Pools func(ctx context.Context, work func(*kvcache.Cache) error) error

// Spill is one workspace's use of an archive, which others may share. It is safe for concurrent use.
type Spill struct {
	archive *archive.Archive
	pools   Pools
	backlog *Backlog
	failed  func(effect string, cause error)

	mu  sync.Mutex
	due []kvcache.Key
}

// New returns a spill that tells failed of each failure, and of its effect.
func New(a *archive.Archive, pools Pools, backlog *Backlog, failed func(effect string, cause error)) *Spill {
	return &Spill{archive: a, pools: pools, backlog: backlog, failed: failed}
}

// Span is KV that the archive may hold. One with no tokens is passed over.
type Span struct {
	Key    kvcache.Key
	Tokens int
}

// Fetch returns, for each span that the cache lacks, what the archive has of it.
func (s *Spill) Fetch(ctx context.Context, spans []Span) ([][]byte, error) {
	sizes := make([]int, len(spans))
	err := s.pools(ctx, func(cache *kvcache.Cache) error {
		for i, span := range spans {
			if !cache.Has(span.Key) {
				sizes[i] = cache.RestingBytes(span.Tokens)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	fetched := make([][]byte, len(spans))
	var group errgroup.Group
	group.SetLimit(fetchers)
	for i, size := range sizes {
		if size > 0 {
			group.Go(func() (err error) {
				fetched[i], err = s.archive.Get(ctx, spans[i].Key, size)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil && ctx.Err() == nil {
		s.failed("KV was encoded again, because the archive failed", err)
	}
	return fetched, ctx.Err()
}

// Queue makes fresh KV due, and with it what the archive failed to take of a view.
func (s *Spill) Queue(fresh []kvcache.Key, view []Span) {
	late := s.backlog.retry(s, view)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = slices.Concat(s.due, late, fresh)
}

// Due reports whether Flush has anything to do.
func (s *Spill) Due() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.due) > 0
}

// Flush copies what is due from L3, as far as it is still there. A failure leaves the rest in the backlog.
func (s *Spill) Flush(ctx context.Context) {
	s.mu.Lock()
	keys := s.due
	s.due = nil
	s.mu.Unlock()
	for i, key := range keys {
		if err := s.put(ctx, key); err != nil {
			s.failed("KV was not archived, which a later turn tries again", err)
			s.backlog.add(s, keys[i:])
			return
		}
	}
}

func (s *Spill) put(ctx context.Context, key kvcache.Key) error {
	var data []byte
	s.backlog.Forget(key)
	err := s.pools(ctx, func(cache *kvcache.Cache) (err error) {
		data, err = cache.Export(key)
		return err
	})
	if err != nil || data == nil {
		return err
	}
	return s.archive.Put(ctx, key, data)
}
