package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/divkv/divkv/cuda/internal/driver"
	"github.com/divkv/divkv/kernels"
)

// copier serves CopyPages on a stream of its own. Each call has a goroutine, which waits for the one
// before, so that the host's share of the copying overlaps steps too.
type copier struct {
	mover
	err error // written by those goroutines, and read after last is closed

	last    chan struct{} // closed when the latest call has queued all its work
	ended   driver.Event
	pending bool // steps do not yet wait for the latest call
}

func (b *backend) CopyPages(dst, src kernels.Pool, moves []kernels.Move) {
	b.later(func() {
		if len(moves) == 0 {
			return
		}
		b.t.Fail(checkMoves(dst, src, moves))
		to, from := b.find(dst.Buffer), b.find(src.Buffer)
		earlier := b.t.NewEvent()
		if b.t.Failed() {
			return
		}
		b.t.Record(b.stream, earlier)
		all := make([]pageMove, 0, len(moves))
		for _, m := range moves {
			if move := (pageMove{from.locate(src.Page(m.From)), to.locate(dst.Page(m.To))}); !same(move.from, move.to) {
				all = append(all, move)
			}
		}

		c, before, queued := &b.copier, b.copier.last, make(chan struct{})
		c.last, c.pending, to.copying, from.copying = queued, true, true, true
		go func() {
			defer close(queued)
			if before != nil {
				<-before
			}
			err := c.t.Do(func() {
				c.t.Follow(c.stream, earlier)
				c.t.DestroyEvent(earlier)
				c.move(route{src.Layout, dst.Layout}, all)
			})
			c.err = cmp.Or(c.err, err)
		}()
	})
}

func checkMoves(dst, src kernels.Pool, moves []kernels.Move) error {
	shape := src.Layout
	shape.Type = dst.Layout.Type
	if shape != dst.Layout {
		return fmt.Errorf("pages of %+v cannot be copied to pages of %+v", src.Layout, dst.Layout)
	}
	for _, pool := range []kernels.Pool{dst, src} {
		if err := checkPool(pool); err != nil {
			return err
		}
	}
	for _, m := range moves {
		if m.From < 0 || int(m.From) >= src.Pages() || m.To < 0 || int(m.To) >= dst.Pages() {
			return fmt.Errorf("page %d of a pool of %d cannot be copied to page %d of a pool of %d", m.From, src.Pages(), m.To, dst.Pages())
		}
	}
	return nil
}

func checkPool(p kernels.Pool) error {
	if start(p.Buffer)%16 != 0 {
		return errors.New("a pool must start on a multiple of 16 bytes")
	}
	return p.Layout.Check()
}

func (b *backend) AwaitCopies() { b.later(b.awaitCopies) }

func (b *backend) awaitCopies() {
	c := &b.copier
	if !c.pending {
		return
	}
	<-c.last
	b.err, c.err, c.pending = cmp.Or(b.err, c.err), nil, false
	b.t.Record(c.stream, c.ended)
	b.t.Follow(b.stream, c.ended)
	for _, r := range b.regions {
		r.copying = false
	}
}
