// Package ref is the back-end contract in plain Go, written to be read: every fast kernel is
// checked against its twin here. It computes on one thread, in float64, and is slow.
package ref

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/divkv/divkv/internal/seal"
	"github.com/divkv/divkv/kernels"
)

type backend struct {
	seal.Mark
	limits kernels.Limits
	plan   *kernels.Plan
	err    error

	floats  []float32
	doubles []float64
	order   []int
	parts   []part
}

// New returns the reference back end.
func New() kernels.Backend { return &backend{} }

func (b *backend) Info() kernels.Info {
	return kernels.Info{Name: "ref", Device: runtime.GOARCH, Threads: 1, Arithmetic: "ref v1 " + runtime.GOARCH}
}

func (b *backend) Prepare(limits kernels.Limits) error {
	if err := limits.Check(); err != nil {
		return err
	}
	b.limits = limits
	return nil
}

func (b *backend) Run(plan *kernels.Plan, body func()) error {
	if err := plan.Check(&b.limits); err != nil {
		return err
	}
	b.plan = plan
	b.guard(body)
	return nil
}

func (b *backend) Sync() error {
	err := b.err
	b.err = nil
	return err
}

func (b *backend) Close() error { return nil }

// guard runs f, and keeps a fault in mapped memory for Sync.
func (b *backend) guard(f func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			b.err = errors.New("mapped memory cannot be reached: its file was cut short, or its disk is full")
		default:
			panic(r)
		}
	}()
	f()
}

func (b *backend) Alloc(size int) (kernels.Buffer, error) {
	if size < 0 {
		return kernels.Buffer{}, fmt.Errorf("cannot allocate %d bytes", size)
	}
	const align = 64
	raw := make([]byte, size+align)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % align)
	return b.Attach(raw[skip:skip+size], false)
}

func (b *backend) Attach(host []byte, _ bool) (kernels.Buffer, error) {
	return kernels.Buffer{Host: host, Size: len(host)}, nil
}

func (b *backend) Free(kernels.Buffer) {}

func (b *backend) Zero(buffer kernels.Buffer) {
	b.guard(func() { clear(buffer.Host) })
}

func (b *backend) Write(dst kernels.Buffer, src []byte) {
	b.guard(func() { copy(dst.Host[:len(src)], src) })
}

func (b *backend) Read(dst []byte, src kernels.Buffer) error {
	b.guard(func() { copy(dst, src.Host[:len(dst)]) })
	return b.Sync()
}

// A page is one vector after another, by layer, KV head, key or value, and token.
func (b *backend) CopyPages(dst, src kernels.Pool, moves []kernels.Move) {
	from, to := src.Layout, dst.Layout
	b.guard(func() {
		for _, m := range moves {
			if from.Type == to.Type {
				copy(dst.Page(m.To).Host, src.Page(m.From).Host)
				continue
			}
			values := grow(&b.floats, from.Layers*from.KVHeads*2*kernels.PageTokens*from.HeadDim)
			from.Type.Decode(values, src.Page(m.From).Host)
			to.Type.Encode(dst.Page(m.To).Host, values)
		}
	})
}

func (b *backend) AwaitCopies() {}

// grow returns n elements of a scratch slice, with whatever they held.
func grow[T any](scratch *[]T, n int) []T {
	if cap(*scratch) < n {
		*scratch = make([]T, n, 2*n)
	}
	return (*scratch)[:n]
}
