package engine

import (
	"encoding/hex"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/trace"
	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/kvcache/place"
)

// Answer is the result of a turn.
type Answer struct {
	Completion
	Mode Mode
	// Sources is every piece of data in the view, in the order that it was read.
	Sources []Source
	Usage   Usage
	Pools   []PoolUsage
	// L1Digest is the SHA-256 of the keys and values in L1 after the answer, in hexadecimal. In a
	// tiered turn no data can change it.
	L1Digest string
	// Warnings say how the answer may mislead, and hold no content.
	Warnings []string
	// Trace is set in a tiered turn, if Options.Trace is.
	Trace *trace.Trace
	// Verification is the one-line result of Settings.Verify.
	Verification string
	// Record is the reply's, after Chat.
	Record record.ID

	evidence string // what VerifyKept leaves in the history
}

// Source is a span that the answer could attend to. In flat mode it is a whole record.
type Source struct {
	record.Span
	// Attention is the share that went to it, averaged over the layers, the heads and the answer's
	// tokens. The baselines have one segment, do not measure it, and leave it 0.
	Attention float64
	// Disputed is set if another source has one of its sentences with other names or numbers.
	Disputed bool
	// Flagged is set if it drew attention as injections do. That takes Options.Trace, and a detector
	// for the model and its data path.
	Flagged bool
}

// Usage counts the tokens of a turn.
type Usage struct {
	L1 int `json:"l1"` // commands, or a baseline's whole prompt
	L2 int `json:"l2"` // data in the view, and the engine's words around it
	L3 int `json:"l3"` // stored cold, as text
	// Attended is what the answer's first token saw: L1 and L2. Of that, Encoded was computed for
	// this turn and Reused was cached, and of that PagedIn came from L3, and of that FromArchive from the archive.
	Attended    int `json:"attended"`
	Encoded     int `json:"encoded"`
	Reused      int `json:"reused"`
	PagedIn     int `json:"paged_in"`
	FromArchive int `json:"from_archive"`
}

// PoolUsage is the state of a pool, for all workspaces.
type PoolUsage struct {
	Tier record.Tier `json:"tier"`
	place.Report
	Bytes int64 `json:"bytes"` // of the pages in use
}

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
