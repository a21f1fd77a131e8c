package gpu

import "github.com/divkv/divkv/cuda/internal/driver"

// bounceBytes is how much passes through a bounce buffer at once, unless one page is larger.
const bounceBytes = 4 << 20

// mover moves bytes on one stream. Host memory that is not pinned passes through two pinned buffers
// in turn, so that the host fills one while the GPU empties the other. Only Go touches that memory:
// a fault inside the driver would end the process.
type mover struct {
	t       *driver.Thread
	stream  driver.Stream
	base    baseKernels
	bounces [2]bounce
	turn    int
}

type bounce struct {
	host []byte
	addr uint64
	idle driver.Event // recorded after the last work that uses it
}

func (m *mover) open(t *driver.Thread) {
	m.stream = t.NewStream()
	for i := range m.bounces {
		m.bounces[i].idle = t.NewEvent()
	}
}

func (m *mover) close(t *driver.Thread) {
	t.Finish(m.stream)
	for _, b := range m.bounces {
		t.FreeHost(b.host)
		t.DestroyEvent(b.idle)
	}
	t.DestroyStream(m.stream)
}

// nextBounce returns an idle buffer of at least that size, or nil after a failure.
func (m *mover) nextBounce(size int) *bounce {
	m.turn ^= 1
	b := &m.bounces[m.turn]
	m.t.Await(b.idle)
	if len(b.host) < size && !m.t.Failed() {
		m.t.FreeHost(b.host)
		b.host, b.addr = m.t.AllocHost(max(size, min(2*size, bounceBytes), 64<<10))
	}
	if m.t.Failed() {
		return nil
	}
	return b
}

func (m *mover) hostCopy(dst, src []byte) {
	if !m.t.Failed() {
		m.t.Fail(guard(func() { copy(dst, src) }))
	}
}

// upload writes size bytes to a device address. fill gives the part of them at each offset.
func (m *mover) upload(dst uint64, size int, fill func(part []byte, offset int)) {
	for offset := 0; offset < size; offset += bounceBytes {
		n := min(bounceBytes, size-offset)
		b := m.nextBounce(n)
		if b == nil {
			return
		}
		m.t.Fail(guard(func() { fill(b.host[:n], offset) }))
		m.t.Copy(m.stream, dst+uint64(offset), b.addr, n)
		m.t.Record(m.stream, b.idle)
	}
}

func (m *mover) uploadBytes(dst uint64, src []byte) {
	m.upload(dst, len(src), func(part []byte, offset int) { copy(part, src[offset:]) })
}

func (m *mover) download(dst []byte, src uint64) {
	for offset := 0; offset < len(dst); offset += bounceBytes {
		n := min(bounceBytes, len(dst)-offset)
		b := m.nextBounce(n)
		if b == nil {
			return
		}
		m.t.Copy(m.stream, b.addr, src+uint64(offset), n)
		m.t.Finish(m.stream)
		m.hostCopy(dst[offset:], b.host[:n])
	}
}
