package place

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/kernels"
)

var errFull = errors.New("out of memory")

// ledgerGPU is GPU 1 of a machine. It computes nothing, and records what it is asked to hold.
type ledgerGPU struct {
	kernels.GPU
	full, noPin, noAttach bool

	held, allocatedOn int
	base              uintptr
	pins              [][2]int // offset and size
}

func (*ledgerGPU) Info() kernels.Info      { return kernels.Info{Name: "cuda:1", GPU: true} }
func (*ledgerGPU) AwaitCopies()            {}
func (*ledgerGPU) Sync() error             { return nil }
func (g *ledgerGPU) Free(b kernels.Buffer) { g.held -= b.Size }

func (g *ledgerGPU) Alloc(size int) (kernels.Buffer, error) { return g.AllocOn(1, size) }

func (g *ledgerGPU) AllocOn(index, size int) (kernels.Buffer, error) {
	if g.full {
		return kernels.Buffer{}, errFull
	}
	g.held, g.allocatedOn = g.held+size, index
	return kernels.Buffer{Addr: 1 << 40, Size: size}, nil
}

func (g *ledgerGPU) Attach(host []byte, pin bool) (kernels.Buffer, error) {
	if g.noAttach || pin && g.noPin {
		return kernels.Buffer{}, errFull
	}
	g.held, g.base = g.held+len(host), uintptr(unsafe.Pointer(&host[0]))
	b := kernels.Buffer{Host: host, Size: len(host)}
	if pin {
		b.Addr = 1 << 41
	}
	return b, nil
}

func (g *ledgerGPU) Pin(part kernels.Buffer) error {
	g.pins = append(g.pins, [2]int{int(uintptr(unsafe.Pointer(&part.Host[0])) - g.base), part.Size})
	if g.noPin {
		return errFull
	}
	return nil
}

func TestAGPUReportsHowItReachesEachPlacement(t *testing.T) {
	file := "file:" + t.TempDir()
	for _, c := range []struct {
		text      string
		use       Use
		noPin     bool
		want      Report
		addressed bool
		on        int
	}{
		{text: "auto", want: Report{Placement: "gpu:1"}, addressed: true, on: 1},
		{text: "gpu:1", want: Report{Placement: "gpu:1"}, addressed: true, on: 1},
		{text: "gpu:3", want: Report{Placement: "gpu:3", Access: "in place"}, addressed: true, on: 3},
		{text: "gpu:3", use: Resting, want: Report{Placement: "gpu:3"}, addressed: true, on: 3},
		{text: "host", want: Report{Placement: "host", Access: "in place"}, addressed: true},
		{text: "host", noPin: true, want: Report{Placement: "host", Access: "staged"}},
		{text: "host", use: Resting, want: Report{Placement: "host"}},
		{text: file, want: Report{Placement: file, Access: "staged"}},
	} {
		gpu := &ledgerGPU{noPin: c.noPin}
		r := open(t, c.text, gpu, mib+1, c.use)
		require.NoError(t, r.Grow(mib))
		assert.Equal(t, c.want, r.Report(), c.text)
		assert.Equal(t, c.addressed, r.Buffer().Addr != 0, c.text)
		assert.Equal(t, c.on, gpu.allocatedOn, c.text)
		require.NoError(t, r.Close())
		assert.Zero(t, gpu.held, c.text)
	}
}

func TestRestingMemoryIsPinnedInSlabsAsItFills(t *testing.T) {
	const size = 2*pinSlab + mib
	for _, c := range []struct {
		name, text string
		noPin      bool
		want       [][2]int
	}{
		{"each part once", "host", false, [][2]int{{0, pinSlab}, {pinSlab, pinSlab}, {2 * pinSlab, mib}}},
		{"not again after a refusal", "host", true, [][2]int{{0, pinSlab}}},
		{"never a file", "file:" + t.TempDir(), false, nil},
	} {
		gpu := &ledgerGPU{noPin: c.noPin}
		r := open(t, c.text, gpu, size, Resting)
		assert.Empty(t, gpu.pins, c.name)
		for _, used := range []int{1, pinSlab, pinSlab + 1, 5, size, size} {
			require.NoError(t, r.Grow(used))
		}
		assert.Equal(t, c.want, gpu.pins, c.name)
	}
}

func TestRepairLeavesPinnedPagesWhereTheGPUHasThem(t *testing.T) {
	r := open(t, "host", &ledgerGPU{}, mib, Attended)
	data := fill(t, r, mib, 1)
	require.NoError(t, r.Repair())
	assert.True(t, holds(r, data))
}

func TestAFullGPUIsRefusedWithAWayOut(t *testing.T) {
	_, err := tryOpen(t, "auto", &ledgerGPU{full: true}, 3<<29, Resting)
	assert.ErrorIs(t, err, errFull)
	assert.ErrorContains(t, err, "placement gpu: no pool of 1.5 GiB can be had there; make it smaller, or use host")
}
