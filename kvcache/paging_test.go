package kvcache

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/divkv/divkv/kernels"
)

// In the model a span is a small number, from which all else about it follows.
type spanID int

func (id spanID) key() Key     { return Key{byte(id)} }
func (id spanID) tokens() int  { return 1 + int(id)*37%(3*page) }
func (id spanID) vetted() bool { return id%3 == 0 }

// copyOf is a segment in the model. Several can hold one span.
type copyOf struct {
	id    spanID
	holds int // the caller's
}

// modelPool is a pool as plain lists.
type modelPool struct {
	pages   int
	live    []*copyOf
	shelved []*copyOf // the least recently used first
}

func (p *modelPool) used() (pages int) {
	for _, s := range p.live {
		if s.holds > 0 || slices.Contains(p.shelved, s) {
			pages += kernels.PagesFor(s.id.tokens())
		}
	}
	return pages
}

func (p *modelPool) drop(id spanID) (dropped *copyOf) {
	if i := slices.IndexFunc(p.shelved, func(s *copyOf) bool { return s.id == id }); i >= 0 {
		dropped = p.shelved[i]
		p.shelved = slices.Delete(p.shelved, i, i+1)
	}
	return dropped
}

func (p *modelPool) put(s *copyOf) {
	p.drop(s.id)
	p.shelved = append(p.shelved, s)
}

func (p *modelPool) use(id spanID) *copyOf {
	s := p.drop(id)
	if s != nil {
		p.put(s)
	}
	return s
}

func (p *modelPool) evict() bool {
	for _, vetted := range []bool{false, true} {
		for _, s := range p.shelved {
			if s.holds == 0 && s.id.vetted() == vetted {
				return p.drop(s.id) != nil
			}
		}
	}
	return false
}

func (p *modelPool) reserve(id spanID) *copyOf {
	for p.used()+kernels.PagesFor(id.tokens()) > p.pages {
		if !p.evict() {
			return nil
		}
	}
	p.live = append(p.live, &copyOf{id: id, holds: 1})
	return p.live[len(p.live)-1]
}

// machine drives a cache and its model together.
type machine struct {
	*Cache
	l2, l3 modelPool
	held   []hold
}

type hold struct {
	segment *Segment
	model   *copyOf
}

var spanIDs = rapid.Map(rapid.IntRange(1, 12), func(i int) spanID { return spanID(i) })

// stamp is what a page of a span holds. F16 keeps it exactly.
func stamp(id spanID, i int) float32 { return float32(4*int(id) + i) }

func (m *machine) encode(t *rapid.T) {
	id := spanIDs.Draw(t, "span")
	s, err := m.Reserve(Data, id.tokens())
	model := m.l2.reserve(id)
	if model == nil {
		require.ErrorIs(t, err, ErrFull)
		return
	}
	require.NoError(t, err)
	for i := range s.pages {
		values(s, i)[0] = stamp(id, i)
	}
	m.held = append(m.held, hold{s, model})
	if rapid.IntRange(0, 9).Draw(t, "cancelled") == 9 {
		return
	}
	require.NoError(t, m.Keep(id.key(), s, id.vetted()))
	if len(s.pages) <= m.l3.pages {
		m.l3.drop(id)
		cold := m.l3.reserve(id)
		cold.holds = 0
		m.l3.put(cold)
	}
	m.l2.put(model)
}

func (m *machine) pageIn(t *rapid.T) {
	ids := rapid.SliceOfN(spanIDs, 1, 5).Draw(t, "spans")
	keys, want, paged := make([]Key, len(ids)), make([]*copyOf, len(ids)), make([]bool, len(ids))
	for i, id := range ids {
		if keys[i], want[i] = id.key(), m.l2.use(id); want[i] != nil {
			want[i].holds++
		}
	}
	found, err := m.PageIn(keys)
	m.Await()
	for i, id := range ids {
		if paged[i] = m.l3.use(id) != nil && want[i] == nil; !paged[i] {
			continue
		}
		if want[i] = m.l2.reserve(id); want[i] == nil {
			require.ErrorIs(t, err, ErrFull)
			for j, s := range want {
				if s == nil {
					continue
				}
				if s.holds--; paged[j] {
					m.l2.drop(s.id)
				}
			}
			return
		}
		m.l2.put(want[i])
	}
	require.NoError(t, err)
	for i, f := range found {
		require.Equal(t, want[i] != nil, f.Segment != nil)
		require.Equal(t, paged[i], f.PagedIn)
		if f.Segment != nil {
			m.held = append(m.held, hold{f.Segment, want[i]})
		}
	}
}

func (m *machine) release(t *rapid.T) {
	for range rapid.IntRange(0, len(m.held)).Draw(t, "holds") {
		m.held[0].segment.Release()
		m.held[0].model.holds--
		m.held = m.held[1:]
	}
}

func (m *machine) trim(*rapid.T) {
	m.Trim()
	for {
		tokens := 0
		for _, s := range m.l2.shelved {
			tokens += s.id.tokens()
		}
		if tokens <= m.resident || !m.l2.evict() {
			return
		}
	}
}

func (m *machine) remove(t *rapid.T) {
	id := spanIDs.Draw(t, "span")
	m.l2.drop(id)
	if rapid.Bool().Draw(t, "demote") {
		m.Demote(id.key())
	} else {
		m.Forget(id.key())
		m.l3.drop(id)
	}
}

// agree checks what is cached, that every page has one owner or is free, and what each held page holds.
func (m *machine) agree(t *rapid.T) {
	for shelf, model := range map[*shelf]*modelPool{m.active: &m.l2, m.cold: &m.l3} {
		require.Equal(t, model.used(), shelf.pool.Used(), shelf.pool.name)
		require.Len(t, shelf.entries, len(model.shelved))
		segments := map[*Segment]bool{}
		for _, s := range model.shelved {
			require.NotNil(t, shelf.entries[s.id.key()], "%s has lost span %d", shelf.pool.name, s.id)
			segments[shelf.entries[s.id.key()].Value.(*entry).segment] = true
		}
		for _, h := range m.held {
			if h.segment.pool == shelf.pool {
				segments[h.segment] = true
			}
		}
		pages := slices.Clone(shelf.pool.free)
		for s := range maps.Keys(segments) {
			pages = append(pages, s.pages...)
		}
		slices.Sort(pages)
		require.Len(t, pages, shelf.pool.touched)
		require.LessOrEqual(t, len(pages), model.pages)
		for i, page := range pages {
			require.Equal(t, int32(i), page, "a page is lost or shared")
		}
	}
	for _, h := range m.held {
		require.Equal(t, h.model.id.tokens(), h.segment.Room())
		for i := range h.segment.pages {
			require.Equal(t, stamp(h.model.id, i), values(h.segment, i)[0])
		}
	}
}

func TestRandomOperationsAgreeWithASimpleModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{l2: modelPool{pages: rapid.IntRange(2, 12).Draw(t, "l2")}, l3: modelPool{pages: rapid.IntRange(0, 16).Draw(t, "l3")}}
		resting := kernels.F32
		if m.l3.pages >= 3 && rapid.Bool().Draw(t, "rounds") {
			resting = kernels.F16
		}
		m.Cache = newCache(t, 1, m.l2.pages, m.l3.pages, rapid.IntRange(0, 4*page).Draw(t, "resident"), resting)
		t.Repeat(map[string]func(*rapid.T){
			"encode": m.encode, "encode more": m.encode, "page in": m.pageIn, "release": m.release, "trim": m.trim, "remove": m.remove,
			"": m.agree,
		})
		for _, h := range m.held {
			h.segment.Release()
		}
		require.NoError(t, m.Repair())
		require.Zero(t, m.L2.Used()+m.L3.Used())
	})
}

func TestAFullL3EvictsUnvettedSpansFirstAndThenTheLeastRecent(t *testing.T) {
	c := newCache(t, 1, 1, 4, 0, kernels.F32)
	keep := func(id byte, vetted bool) {
		s := reserve(t, c, Data, page)
		require.NoError(t, c.Keep(Key{id}, s, vetted))
		s.Release()
	}
	for id, vetted := range []bool{true, true, false, false} {
		keep(byte(id), vetted)
	}
	found, err := c.PageIn([]Key{{0}})
	require.NoError(t, err)
	found[0].Segment.Release()
	for i, victim := range []byte{2, 3, 1, 0} {
		require.True(t, c.rests(Key{victim}))
		keep(byte(10+i), true)
		require.False(t, c.rests(Key{victim}))
	}
}
