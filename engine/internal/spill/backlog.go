package spill

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/divkv/divkv/kvcache"
)

// retriesPerTurn bounds the spans outside its view that a turn archives late, since the next may wait for it.
const retriesPerTurn = 32

// Backlog is the KV in one cache that archives failed to take. The zero value is empty.
//
// A key is tried again only for a workspace that has listed it, so that revoking finds it: the one that
// failed, or any that has it in view.
type Backlog struct {
	mu     sync.Mutex
	failed map[kvcache.Key]*Spill
}

func (b *Backlog) add(s *Spill, keys []kvcache.Key) {
	_ = s.pools(context.Background(), func(cache *kvcache.Cache) error { // a closed cache has nothing to archive
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.failed) > 2*cache.L3.Pages() { // most have been evicted
			maps.DeleteFunc(b.failed, func(key kvcache.Key, _ *Spill) bool { return !cache.Has(key) })
		}
		if b.failed == nil {
			b.failed = map[kvcache.Key]*Spill{}
		}
		for _, key := range keys {
			b.failed[key] = s
		}
		return nil
	})
}

// retry returns the keys that a workspace tries again after a view.
func (b *Backlog) retry(s *Spill, view []Span) (keys []kvcache.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, span := range view {
		if by := b.failed[span.Key]; by != nil && by.archive.Location() == s.archive.Location() {
			keys = append(keys, span.Key)
		}
	}
	most := len(keys) + retriesPerTurn
	for key, by := range b.failed {
		if len(keys) < most && by == s && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Forget gives up on keys.
func (b *Backlog) Forget(keys ...kvcache.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		delete(b.failed, key)
	}
}
