package archive

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/divkv/divkv/internal/blob"
)

// listings is how often the store is listed while a budget's worth is written.
// A listing shows what other processes added and used. Spread over the Puts
// between two listings, it costs each this many entries, however large the archive.
const listings = 16

// A budget evicts entries to keep a store within a number of bytes.
type budget struct {
	store blob.Store
	limit int64 // zero for none

	mu      sync.Mutex
	order   list.List // of blob.Info, the next to be evicted first
	entries map[string]*list.Element
	stored  int64 // bytes in order
	writing int64 // bytes of the Puts in progress
	credit  int64 // bytes that may be written before the next listing
}

func newBudget(store blob.Store, limit int64) *budget {
	return &budget{store: store, limit: limit, entries: map[string]*list.Element{}}
}

// spend makes room for an entry and then calls write, which may run beside others.
func (b *budget) spend(ctx context.Context, name string, size int64, write func() error) error {
	if b.limit == 0 {
		return write()
	}
	if size > b.limit {
		return fmt.Errorf("an entry of %d bytes is larger than the budget of %d", size, b.limit)
	}
	if err := b.reserve(ctx, name, size); err != nil {
		return err
	}
	err := write()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing -= size
	if err != nil {
		b.credit = 0 // the entry may be there or not
		return err
	}
	b.add(blob.Info{Name: name, Size: size})
	return b.evict(ctx, b.limit) // entries in progress could not be evicted to make room
}

func (b *budget) reserve(ctx context.Context, name string, size int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.credit < size {
		if err := b.list(ctx); err != nil {
			return err
		}
	}
	b.forget(name) // it is about to be replaced
	if err := b.evict(ctx, b.limit-b.writing-size); err != nil {
		return err
	}
	b.credit -= size
	b.writing += size
	return nil
}

func (b *budget) list(ctx context.Context) error {
	blobs, err := b.store.List(ctx)
	if err != nil {
		return err
	}
	// Stores round times, some to a second. The order known here breaks the ties.
	rank := make(map[string]int, len(b.entries))
	for e := b.order.Front(); e != nil; e = e.Next() {
		rank[e.Value.(blob.Info).Name] = len(rank) - len(b.entries)
	}
	slices.SortFunc(blobs, func(x, y blob.Info) int {
		if order := x.Time.Compare(y.Time); order != 0 {
			return order
		}
		return rank[x.Name] - rank[y.Name]
	})
	b.order.Init()
	clear(b.entries)
	b.stored, b.credit = 0, b.limit/listings
	for _, info := range blobs {
		if entryName.MatchString(info.Name) {
			b.add(info)
		}
	}
	return nil
}

// evict deletes entries until at most keep bytes are stored.
func (b *budget) evict(ctx context.Context, keep int64) error {
	var names []string
	for e := b.order.Front(); e != nil && b.stored > keep; e = b.order.Front() {
		name := e.Value.(blob.Info).Name
		names = append(names, name)
		b.forget(name)
	}
	if len(names) == 0 {
		return nil
	}
	err := b.store.Evict(ctx, names...)
	if err != nil {
		b.credit = 0 // some of them are still there
	}
	return err
}

func (b *budget) add(info blob.Info) {
	b.forget(info.Name)
	b.entries[info.Name] = b.order.PushBack(info)
	b.stored += info.Size
}

func (b *budget) forget(name string) {
	if e, ok := b.entries[name]; ok {
		b.stored -= b.order.Remove(e).(blob.Info).Size
		delete(b.entries, name)
	}
}

func (b *budget) used(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e, ok := b.entries[name]; ok {
		b.order.MoveToBack(e)
	}
}

func (b *budget) deleted(names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		b.forget(name)
	}
}
