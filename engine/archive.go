package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
	"github.com/divkv/divkv/kvcache/archive"
)

const (
	// ownArchive is the archive's folder inside a workspace's. It is stored by that name alone, so
	// that the workspace can be moved or copied.
	ownArchive = "archive"
	// fetchers is how many spans are read from an archive at once.
	fetchers = 4
	// arrearsPerTurn bounds the spans outside its view that a turn archives late, since the next may wait for it.
	arrearsPerTurn = 32
)

// arrear is KV in the cache that an archive failed to take. It is tried again only for a workspace that
// has registered its key, so that revoking finds it: the one that failed, or any with it in view.
type arrear struct {
	location  string
	workspace *deferred // which stands for a workspace under all its settings
}

func (w *Workspace) openArchive(ctx context.Context, bytes int64) (err error) {
	s := &w.storage
	if w.archive = s.SharedArchive; w.archive == nil && s.Archive+s.Dir != "" {
		options := archive.Options{Bytes: cmp.Or(bytes, defaultArchiveBytes)}
		if s.Key != "" {
			options.Secret = make([]byte, 32)
			rand.Read(options.Secret)
			if err := w.ledger.Load(ctx, "secret", &options.Secret); err != nil {
				return err
			}
			if err := w.ledger.Save(ctx, "secret", &options.Secret); err != nil {
				return err
			}
		}
		if w.archive, err = archive.Open(cmp.Or(s.Archive, filepath.Join(s.Dir, ownArchive)), options); err != nil {
			return err
		}
	}
	if w.archive != nil {
		// Within an engine a model's name identifies its weights, but an archive outlasts it.
		w.model, err = w.engine.ModelHash()
	}
	return err
}

// listKV returns the plan's keys, by which revoking finds them, and says which may be archived.
func (w *Workspace) listKV(p *plan) (kv []ledger.KV) {
	parents := make([]map[record.ID]bool, len(p.view))
	for i, s := range p.view {
		parents[i] = map[record.ID]bool{s.Record: true}
		if s.Mount != "" { // whose revocation this workspace's archive would not hear of
			parents[i] = map[record.ID]bool{0: true}
		}
		for _, earlier := range p.sees[i] {
			maps.Copy(parents[i], parents[earlier])
		}
		if !p.cached[i] {
			continue
		}
		row := ledger.KV{Key: hex.EncodeToString(p.keys[i][:])}
		if p.archives[i] = w.archive != nil && !parents[i][0]; p.archives[i] {
			row.Location, row.Name = w.archive.Location(), w.archive.Name(p.keys[i])
			if w.storage.Archive == "" && w.storage.SharedArchive == nil {
				row.Location = ownArchive
			}
		}
		for row.Record = range parents[i] {
			if row.Record != 0 {
				kv = append(kv, row)
			}
		}
	}
	return kv
}

// fetch registers a plan, and reads from the archive what the cache lacks of it. An archive that
// fails costs only the time to encode.
func (w *Workspace) fetch(ctx context.Context, p *plan) error {
	if w.storage.ReadOnly {
		return nil
	}
	e, started := w.engine, time.Now()
	if err := w.ledger.Keys().Register(ctx, w.listKV(p)); err != nil {
		return err
	}
	var wanted []int
	e.mu.Lock()
	for i, s := range p.view {
		if p.archives[i] && s.observe == nil && !e.cache.Has(p.keys[i]) {
			wanted = append(wanted, i)
		}
	}
	p.unarchived = w.arrears(p)
	e.mu.Unlock()
	for group := range slices.Chunk(wanted, fetchers) {
		var fetching sync.WaitGroup
		for _, i := range group {
			fetching.Go(func() {
				var err error
				if p.archived[i], err = w.archive.Get(ctx, p.keys[i], e.cache.RestingBytes(len(p.view[i].tokens))); err != nil && ctx.Err() == nil {
					w.warnLater("KV was encoded again, because the archive failed: %v", err)
				}
			})
		}
		fetching.Wait()
	}
	p.fetchTime = time.Since(started)
	return ctx.Err()
}

// arrears returns the keys that a registered plan tries again. It runs under the engine's lock.
func (w *Workspace) arrears(p *plan) (keys []kvcache.Key) {
	all := w.engine.arrears
	if w.archive == nil || len(all) == 0 {
		return nil
	}
	for i, key := range p.keys {
		if p.archives[i] && all[key].location == w.archive.Location() {
			keys = append(keys, key)
		}
	}
	most := len(keys) + arrearsPerTurn
	for key, a := range all {
		if len(keys) < most && a.workspace == w.later && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// putInArchive copies spans from L3, as far as they are still there. A failure leaves the rest in arrears.
func (w *Workspace) putInArchive(ctx context.Context, keys []kvcache.Key) {
	e := w.engine
	for i, key := range keys {
		var data []byte
		err := e.briefly(func() (err error) {
			delete(e.arrears, key)
			data, err = e.cache.Export(key)
			return err
		})
		if err == nil && data != nil {
			err = w.archive.Put(ctx, key, data)
		}
		if err != nil {
			w.warnLater("KV was not archived, which a later turn tries again: %v", err)
			w.fallBehind(keys[i:])
			return
		}
	}
}

func (w *Workspace) fallBehind(keys []kvcache.Key) {
	e := w.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.arrears) > 2*e.cache.L3.Pages() { // most have been evicted
		maps.DeleteFunc(e.arrears, func(key kvcache.Key, _ arrear) bool { return !e.cache.Has(key) })
	}
	for _, key := range keys {
		e.arrears[key] = arrear{w.archive.Location(), w.later}
	}
}

// purge deletes the KV of removed records from archives, as far as they can be reached.
func (w *Workspace) purge(ctx context.Context) error {
	purges, err := w.ledger.Keys().Purges(ctx)
	if err != nil {
		return err
	}
	for location, names := range purges {
		path := location
		if location == ownArchive {
			path = filepath.Join(w.storage.Dir, ownArchive)
		}
		if failure := archive.Purge(ctx, path, names...); failure != nil {
			w.warnLater("%d entries of revoked KV are pending deletion: %v", len(names), failure)
		} else if err := w.ledger.Keys().Purged(ctx, location, names); err != nil {
			return err
		}
	}
	return nil
}
