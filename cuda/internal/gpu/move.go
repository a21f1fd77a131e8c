package gpu

import (
	"github.com/divkv/divkv/cuda/internal/driver"
	"github.com/divkv/divkv/kernels"
)

// reach is how the GPU can get at a page.
type reach uint8

const (
	local    reach = iota // in its own memory
	mapped                // by kernels and copies: pinned, or on a GPU with peer access
	remote                // by copies alone
	unpinned              // not at all
)

// spot is where a page lies.
type spot struct {
	reach reach
	addr  uint64 // unless unpinned
	host  []byte // if it is host memory
	owner uint64 // the allocation or pin around it, which one copy cannot leave
}

type pageMove struct{ from, to spot }

// locate returns the spot of a page of the region. A page that lies across two pins counts as unpinned.
func (r *region) locate(page kernels.Buffer) spot {
	s := spot{reach: local, addr: page.Addr, host: page.Host, owner: r.Addr}
	switch {
	case r.Host != nil:
		s.reach = unpinned
		if n := r.pinsUpTo(page); n > 0 && contains(r.pins[n-1], page) {
			pin := r.pins[n-1]
			s.reach, s.addr, s.owner = mapped, pin.Addr+start(page)-start(pin), pin.Addr
		}
	case r.peer != nil && r.peer.reachable:
		s.reach = mapped
	case r.peer != nil:
		s.reach = remote
	}
	return s
}

const batchPages = 64

type moves struct {
	pages            [batchPages]struct{ from, to uint64 }
	fromType, toType int32
	slabs, dim       int32
}

// batch is moves that may happen in any order, and share a bounce buffer.
type batch struct {
	moves  []pageMove
	bounce *bounce
}

// route is what all moves of one call share.
type route struct{ from, to kernels.Layout }

func (r route) converts() bool { return r.from.Type != r.to.Type }

// bounces reports whether a page at s passes through a bounce buffer.
func (r route) bounces(s spot) bool { return s.reach == unpinned || s.reach == remote && r.converts() }

// room returns the bytes of bounce buffer that a move needs for its source and for its target.
func (r route) room(move pageMove) (in, out int) {
	return int(flag(r.bounces(move.from))) * r.from.PageBytes(), int(flag(r.bounces(move.to))) * r.to.PageBytes()
}

// cut returns the length of the next batch, and the bytes of bounce buffer that it needs.
func (r route) cut(all []pageMove) (n, size int) {
	for n = range min(len(all), batchPages) {
		in, out := r.room(all[n])
		if n > 0 && size+in+out > max(size, bounceBytes) {
			return n, size
		}
		for _, earlier := range all[:n] {
			if same(all[n].from, earlier.to) || same(all[n].to, earlier.to) || same(all[n].to, earlier.from) {
				return n, size
			}
		}
		size += in + out
	}
	return n + 1, size
}

func same(a, b spot) bool {
	if a.host != nil && b.host != nil {
		return &a.host[0] == &b.host[0]
	}
	return a.addr == b.addr
}

// move copies pages in order. Those bound for unpinned memory have arrived when it returns, and the
// rest are queued. Either all sources are host memory or none is, and likewise the targets.
func (m *mover) move(r route, all []pageMove) {
	if len(all) > 0 && all[0].from.host != nil && all[0].to.host != nil && !r.converts() {
		m.t.Finish(m.stream)
		for _, move := range all {
			m.hostCopy(move.to.host, move.from.host)
		}
		return
	}
	var last batch
	for len(all) > 0 && !m.t.Failed() {
		n, size := r.cut(all)
		next := batch{moves: all[:n]}
		if size > 0 {
			if next.bounce = m.nextBounce(size); next.bounce == nil {
				return
			}
		}
		m.send(r, next)
		m.receive(r, last)
		last, all = next, all[n:]
	}
	m.receive(r, last)
}

func (b *bounce) at(offset int) spot {
	return spot{reach: mapped, addr: b.addr + uint64(offset), owner: b.addr}
}

// send queues a batch.
func (m *mover) send(r route, b batch) {
	var direct [batchPages]pageMove
	offset := 0
	for i, move := range b.moves {
		in, out := r.room(move)
		direct[i] = move
		if in > 0 {
			direct[i].from = b.bounce.at(offset)
			if move.from.reach == unpinned {
				m.hostCopy(b.bounce.host[offset:], move.from.host)
			} else {
				m.t.Copy(m.stream, direct[i].from.addr, move.from.addr, in)
			}
		}
		if out > 0 {
			direct[i].to = b.bounce.at(offset + in)
		}
		offset += in + out
	}
	if r.converts() || direct[0].from.reach == local && direct[0].to.reach == local {
		m.moveByKernel(r, direct[:len(b.moves)])
	} else {
		m.moveByCopies(r.from.PageBytes(), direct[:len(b.moves)])
	}
	for i, move := range b.moves {
		if move.to.reach == remote && r.converts() {
			m.t.Copy(m.stream, move.to.addr, direct[i].to.addr, r.to.PageBytes())
		}
	}
	if b.bounce != nil {
		m.t.Record(m.stream, b.bounce.idle)
	}
}

// receive hands a batch that was sent to its unpinned targets.
func (m *mover) receive(r route, b batch) {
	offset := 0
	for _, move := range b.moves {
		in, out := r.room(move)
		if move.to.reach == unpinned {
			m.t.Await(b.bounce.idle)
			m.hostCopy(move.to.host, b.bounce.host[offset+in:])
		}
		offset += in + out
	}
}

func (m *mover) moveByKernel(r route, direct []pageMove) {
	p := moves{
		fromType: int32(r.from.Type), toType: int32(r.to.Type), slabs: int32(2 * r.from.Layers * r.from.KVHeads),
		dim: int32(r.from.HeadDim),
	}
	for i, move := range direct {
		p.pages[i].from, p.pages[i].to = move.from.addr, move.to.addr
	}
	kernel, blocks := m.base.copyPages, ceilDiv(r.from.PageBytes(), 16<<10)
	if r.converts() {
		kernel, blocks = m.base.convertPages, int(p.slabs)
	}
	// 256 blocks keep a link busy, and leave most of a large GPU to steps.
	blocks = min(blocks, 256/len(direct))
	driver.Launch(m.t, m.stream, kernel, driver.Shape{Grid: [3]int{blocks, len(direct)}, Block: [3]int{256}}, &p)
}

// moveByCopies uses the copy engines, which take no time from kernels. Neighbouring pages go together.
func (m *mover) moveByCopies(size int, direct []pageMove) {
	for len(direct) > 0 {
		first, n := direct[0], 1
		follows := func(a, b spot) bool { return b.owner == a.owner && b.addr == a.addr+uint64(n*size) }
		for n < len(direct) && follows(first.from, direct[n].from) && follows(first.to, direct[n].to) {
			n++
		}
		m.t.Copy(m.stream, first.to.addr, first.from.addr, n*size)
		direct = direct[n:]
	}
}
