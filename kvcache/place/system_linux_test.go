package place

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/internal/topology"
	"github.com/divkv/divkv/kernels/ref"
)

// resident returns how many bytes of m are in memory.
func resident(t *testing.T, m []byte) (size int) {
	t.Helper()
	pages := make([]byte, len(m)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&m[0])), uintptr(len(m)), uintptr(unsafe.Pointer(&pages[0])))
	require.Zero(t, errno)
	for _, page := range pages {
		size += int(page&1) * os.Getpagesize()
	}
	return size
}

func statFile(t *testing.T, r *Region) (stat unix.Stat_t) {
	t.Helper()
	require.NoError(t, unix.Fstat(int(r.memory.(*mappedFile).file.Fd()), &stat))
	return stat
}

func TestHostMemoryCostsOnlyWhatIsUsed(t *testing.T) {
	r := open(t, "host", ref.New(), 64<<30, Resting)
	start := r.Buffer().Host[:1<<30]
	assert.Zero(t, resident(t, start))
	fill(t, r, 3*mib, 1)
	assert.InDelta(t, 3*mib, resident(t, start), growStep)
	require.NoError(t, r.Repair())
	assert.Zero(t, resident(t, start), "Repair drops the pages that may be bad")
}

func TestAFileTakesItsBlocksAsItGrowsAndHasNoName(t *testing.T) {
	dir := t.TempDir()
	r := open(t, "file:"+dir, ref.New(), 64<<30, Resting)
	assert.Less(t, 512*statFile(t, r).Blocks, int64(mib))
	require.NoError(t, r.Grow(3*mib))
	stat := statFile(t, r)
	assert.InDelta(t, 4*mib, 512*stat.Blocks, mib/2)
	assert.EqualValues(t, 0o600, stat.Mode&0o777)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestAFileCutShortIsNoticedAndRepaired(t *testing.T) {
	b := ref.New()
	r := open(t, "file:"+t.TempDir(), b, 8*mib, Attended)
	data := fill(t, r, 4*mib, 1)
	require.NoError(t, r.memory.(*mappedFile).file.Truncate(mib))

	require.Error(t, b.Read(data, r.Buffer()), "the back end meets the fault")
	for _, size := range []int{1, 8 * mib} {
		assert.ErrorIs(t, r.Grow(size), ErrCutShort)
	}

	require.NoError(t, r.Repair())
	assert.GreaterOrEqual(t, 512*statFile(t, r).Blocks, int64(4*mib), "the used part has its blocks again")
	require.NoError(t, b.Read(data, r.Buffer()))
	assert.True(t, holds(r, fill(t, r, 8*mib, 2)))
}

func TestNeitherCloseNorAFailedOpenLeaks(t *testing.T) {
	held := func() (files, mappings int) {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		return len(entries), strings.Count(string(maps), " rw-s ")
	}
	forEachPlacement(t, func(t *testing.T, text string) {
		files, mappings := held()
		r := open(t, text, ref.New(), mib, Resting)
		mapping := r.Buffer().Host
		require.NoError(t, r.Close())
		assert.ErrorIs(t, unix.Msync(mapping, unix.MS_ASYNC), unix.ENOMEM, "unmapped")

		_, err := tryOpen(t, text, &ledgerGPU{noAttach: true}, mib, Attended)
		require.ErrorIs(t, err, errFull)
		filesAfter, mappingsAfter := held()
		assert.Equal(t, files, filesAfter)
		assert.Equal(t, mappings, mappingsAfter)
	})
}

func TestANodeThatCannotHoldThePoolIsRefused(t *testing.T) {
	nodes := []topology.Node{{ID: 0, Bytes: 1 << 30}, {ID: 2}}
	assert.NoError(t, checkNode(nodes, 0, 1<<30))
	assert.ErrorContains(t, checkNode(nodes, 0, 2<<30), "has 1 GiB and the pool needs 2 GiB")
	assert.ErrorContains(t, checkNode(nodes, 1, mib), "no node 1; it has numa:0, numa:2")
	assert.ErrorContains(t, checkNode(nodes, 2, mib), "no memory online")
	assert.ErrorIs(t, checkNode(nil, 0, mib), errNoNodes)
}

func TestANodeWithMovableMemoryIsNeverPinned(t *testing.T) {
	zone := func(node, name, present string) string {
		return "Node " + node + ", zone  " + name +
			"\n  pages free     0\n        spanned  9\n        present  " + present + "\n        managed  0\n"
	}
	zones := zone("0", "Movable", "0") + zone("1", " Normal", "4096") + zone("1", "Movable", "0") + zone("10", "Movable", "32768")
	system := procfs
	t.Cleanup(func() { procfs = system })
	procfs = fstest.MapFS{"zoneinfo": {Data: []byte(zones)}}
	for node, want := range map[int]bool{0: true, 1: true, 10: false} {
		assert.Equal(t, want, Spec{kind: kindNUMA, index: node}.pinnable(), "node %d", node)
	}

	procfs = fstest.MapFS{"zoneinfo": {Data: []byte(zone("0", "Movable", "1"))}}
	gpu := &ledgerGPU{}
	resting, err := tryOpen(t, "numa:0", gpu, mib, Resting)
	if err != nil {
		t.Skip(err)
	}
	require.NoError(t, resting.Grow(mib))
	assert.Empty(t, gpu.pins)
	assert.Equal(t, "staged", open(t, "numa:0", gpu, mib, Attended).Report().Access)
}
