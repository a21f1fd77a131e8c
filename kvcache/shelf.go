package kvcache

import (
	"container/list"
	"errors"

	"github.com/divkv/divkv/kvcache/place"
)

// shelf is the spans that one pool keeps for later turns.
type shelf struct {
	pool    *Pool
	entries map[Key]*list.Element
	// unvetted and vetted each hold entries, the least recently used first.
	unvetted, vetted list.List
	tokens           int
}

type entry struct {
	key     Key
	segment *Segment
	vetted  bool
}

func newShelf(pool *Pool) *shelf { return &shelf{pool: pool, entries: map[Key]*list.Element{}} }

func (s *shelf) queue(e *entry) *list.List {
	if e.vetted {
		return &s.vetted
	}
	return &s.unvetted
}

// use returns the entry with the key, or nil, and makes it the last to be evicted.
func (s *shelf) use(key Key) *entry {
	element, ok := s.entries[key]
	if !ok {
		return nil
	}
	e := element.Value.(*entry)
	s.queue(e).MoveToBack(element)
	return e
}

// put takes a hold of its own on the segment.
func (s *shelf) put(key Key, segment *Segment, vetted bool) {
	s.drop(key)
	e := &entry{key: key, segment: segment.Retain(), vetted: vetted}
	s.entries[key] = s.queue(e).PushBack(e)
	s.tokens += segment.room
}

func (s *shelf) drop(key Key) {
	element, ok := s.entries[key]
	if !ok {
		return
	}
	e := element.Value.(*entry)
	s.queue(e).Remove(element)
	delete(s.entries, key)
	s.tokens -= e.segment.room
	e.segment.Release()
}

// evict drops one entry that nobody else holds, unvetted ones first, and reports whether there was one.
func (s *shelf) evict() bool {
	for _, queue := range []*list.List{&s.unvetted, &s.vetted} {
		for element := queue.Front(); element != nil; element = element.Next() {
			if e := element.Value.(*entry); e.segment.refs == 1 {
				s.drop(e.key)
				return true
			}
		}
	}
	return false
}

// reserve evicts as much as it must: for room in the pool, and then for room on the disk or node under it.
func (s *shelf) reserve(tokens int) (*Segment, error) {
	for !s.pool.fits(tokens) && s.evict() {
	}
	for {
		segment, err := s.pool.reserve(tokens)
		if err == nil || errors.Is(err, place.ErrCutShort) || !s.evict() {
			return segment, err
		}
	}
}

func (s *shelf) clear() {
	for key := range s.entries {
		s.drop(key)
	}
}
