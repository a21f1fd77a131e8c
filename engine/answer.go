package engine

import (
	"encoding/hex"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// Pools returns the state of L1, L2 and L3, or nil once the engine is closed.
func (e *Engine) Pools() []PoolUsage {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	return e.pools()
}

func (e *Engine) pools() (pools []PoolUsage) {
	for i, p := range []*kvcache.Pool{e.cache.L1, e.cache.L2, e.cache.L3} {
		pools = append(pools, PoolUsage{Tier: record.L1 + record.Tier(i), Report: p.Report(), Bytes: int64(p.Used()) * int64(p.PageBytes())})
	}
	return pools
}

// inspect records the state of the cache, while the turn still holds its pages.
func (e *Engine) inspect(a *Answer, commands kvcache.Part) error {
	digest, err := e.cache.Digest(commands)
	a.Pools, a.L1Digest = e.pools(), hex.EncodeToString(digest)
	return err
}
