package place

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/internal/topology"
	"github.com/divkv/divkv/kernels/ref"
)

// What scripts/qemu-test.sh builds. The node and the device have just under 256 MiB each.
const (
	farNode   = "numa:1"
	daxPath   = "/dev/dax0.0"
	daxDevice = "dax:" + daxPath
	smallDisk = "/small" // 8 MiB
)

func needGuest(t *testing.T) {
	t.Helper()
	if os.Getenv("DIVKV_TEST_GUEST") == "" {
		t.Skip("runs in the virtual machine of scripts/qemu-test.sh")
	}
}

func TestGuestTopologyIsFound(t *testing.T) {
	needGuest(t)
	found := topology.Describe()
	t.Log(found)
	require.Len(t, found.Nodes, 2)
	assert.Equal(t, "0-1", found.Nodes[0].CPUs)
	assert.Empty(t, found.Nodes[1].CPUs)
	assert.Equal(t, []int{30, 10}, found.Nodes[1].Distances)
	require.Len(t, found.DAX, 1)
	assert.Equal(t, "device_dax", found.DAX[0].Driver)
	assert.InDelta(t, 256*mib, found.DAX[0].Bytes, 8*mib)
	assert.Subset(t, Available(nil), []Status{{farNode, true, ""}, {"dax", true, ""}, {daxDevice, true, ""}})
}

func TestGuestPagesLandOnTheNodeWithoutCPUs(t *testing.T) {
	needGuest(t)
	r := open(t, farNode, ref.New(), 128*mib, Resting)
	assert.Zero(t, resident(t, r.Buffer().Host))
	fill(t, r, 32*mib, 1)
	assert.Equal(t, farNode, r.Report().Placement)

	// The kernel's own account, which Report does not read.
	maps, err := os.ReadFile("/proc/self/numa_maps")
	require.NoError(t, err)
	line := fmt.Sprintf("%p", r.Buffer().Host)[2:] + ` bind:1 anon=\d+ dirty=\d+ (active=\d+ )?N1=8\d\d\d `
	assert.Regexp(t, line, string(maps))
}

func TestGuestReportFollowsPagesThatLieElsewhere(t *testing.T) {
	needGuest(t)
	for text, elsewhere := range map[string]struct{ from, to, node int }{"host": {12, 20, 1}, farNode: {0, 12, 0}} {
		r := open(t, text, ref.New(), 20*mib, Resting)
		require.NoError(t, bind(r.Buffer().Host[elsewhere.from*mib:elsewhere.to*mib], elsewhere.node))
		fill(t, r, 20*mib, 1)
		assert.Equal(t, "numa:0 60%, numa:1 40%", r.Report().Placement, text)
	}
}

func TestGuestRefusesWhatItLacks(t *testing.T) {
	needGuest(t)
	for text, want := range map[string]string{
		"numa:2":  "this machine has no node 2; it has numa:0, numa:1",
		farNode:   "the node has 2.* MiB and the pool needs 1 GiB; make the pool smaller",
		daxDevice: "the device has 2.* MiB and the pool needs 1 GiB; make the pool smaller",
	} {
		_, err := tryOpen(t, text, ref.New(), 1<<30, Resting)
		assert.Regexp(t, want, err)
	}
}

func TestGuestFullNodeIsAnErrorAndNoKill(t *testing.T) {
	needGuest(t)
	first, second := open(t, farNode, ref.New(), 160*mib, Resting), open(t, farNode, ref.New(), 160*mib, Resting)
	require.NoError(t, first.Grow(160*mib))
	var err error
	for size := mib; err == nil; size += mib {
		err = second.Grow(size)
	}
	require.ErrorContains(t, err, "free and the pool needs 2 MiB more")
	assert.Greater(t, second.used, 16*mib)
	require.NoError(t, first.Close())
	require.NoError(t, second.Grow(160*mib))
	assert.Equal(t, farNode, second.Report().Placement)
}

func freeOnSmallDisk(t *testing.T) int {
	t.Helper()
	var stat unix.Statfs_t
	require.NoError(t, unix.Statfs(smallDisk, &stat))
	return int(stat.Bavail) * int(stat.Bsize)
}

func TestGuestFullDiskIsAnErrorAndNoFault(t *testing.T) {
	needGuest(t)
	first, second := open(t, "file:"+smallDisk, ref.New(), 1<<30, Resting), open(t, "file:"+smallDisk, ref.New(), 1<<30, Resting)
	require.NoError(t, first.Grow(4*mib))
	data := fill(t, second, 2*mib, 1)

	err := second.Grow(6 * mib)
	require.ErrorIs(t, err, unix.ENOSPC)
	assert.ErrorContains(t, err, "placement file:/small: the pool cannot grow to 6 MiB")
	assert.Equal(t, 2*mib, freeOnSmallDisk(t))
	assert.True(t, holds(second, data))

	require.NoError(t, first.Close())
	assert.True(t, holds(second, fill(t, second, 8*mib, 2)))
}

// rawDevice maps the start of the DAX device, as any other program could.
func rawDevice(t *testing.T, size int) []byte {
	t.Helper()
	device, err := os.OpenFile(daxPath, os.O_RDWR, 0)
	require.NoError(t, err)
	defer device.Close()
	raw, err := unix.Mmap(int(device.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(raw)) })
	return raw
}

func TestGuestDAXHoldsPoolsSideBySideAndIsClearedOnClose(t *testing.T) {
	needGuest(t)
	raw := rawDevice(t, 8*mib)
	first, second := open(t, daxDevice, ref.New(), 3*mib, Attended), open(t, daxDevice, ref.New(), 4*mib, Resting)
	inFirst, inSecond := fill(t, first, 3*mib, 1), fill(t, second, 4*mib, 2)
	assert.True(t, bytes.Equal(inFirst, raw[:3*mib]))
	assert.True(t, bytes.Equal(inSecond, raw[4*mib:]))

	require.NoError(t, first.Close())
	assert.True(t, bytes.Equal(make([]byte, 3*mib), raw[:3*mib]))
	inThird := fill(t, open(t, daxDevice, ref.New(), mib, Resting), mib, 3)
	assert.True(t, bytes.Equal(inThird, raw[:mib]), "the freed range is used again")
	assert.True(t, holds(second, inSecond))
}

// holdElsewhere starts a process that opens a pool of 200 MiB and fills 4, and returns how to kill it.
func holdElsewhere(t *testing.T, text string) (kill func()) {
	t.Helper()
	const variable = "DIVKV_TEST_HOLD"
	if os.Getenv(variable) != "" {
		fill(t, open(t, text, ref.New(), 200*mib, Resting), 4*mib, 1)
		fmt.Println("holding")
		_, _ = io.Copy(io.Discard, os.Stdin)
		t.Fatal("the parent ended first")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "holding\n", line)
	return func() {
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
	}
}

func TestGuestDAXRangeBelongsToOneProcessUntilItIsKilled(t *testing.T) {
	needGuest(t)
	kill := holdElsewhere(t, daxDevice)
	raw := rawDevice(t, 4*mib)
	theirs := bytes.Clone(raw)
	require.False(t, bytes.Equal(theirs, make([]byte, 4*mib)))

	_, err := tryOpen(t, daxDevice, ref.New(), 100*mib, Resting)
	assert.ErrorContains(t, err, "no range of 100 MiB is free")
	fill(t, open(t, daxDevice, ref.New(), 4*mib, Resting), 4*mib, 2)
	assert.True(t, bytes.Equal(theirs, raw))

	kill()
	r := open(t, daxDevice, ref.New(), 100*mib, Resting)
	require.NoError(t, r.Grow(4*mib))
	assert.True(t, holds(r, make([]byte, 4*mib)), "nothing of the killed process shows")
}

func TestGuestKilledProcessLeavesNothingOnDisk(t *testing.T) {
	needGuest(t)
	kill := holdElsewhere(t, "file:"+smallDisk)
	assert.Equal(t, 4*mib, freeOnSmallDisk(t))
	kill()
	assert.Equal(t, 8*mib, freeOnSmallDisk(t))
}

func TestGuestRemovedDAXDeviceIsAnErrorAndNoCrash(t *testing.T) {
	needGuest(t)
	const driver = "/sys/bus/dax/drivers/device_dax/"
	b := ref.New()
	r := open(t, daxDevice, b, 8*mib, Resting)
	data := fill(t, r, 2*mib, 1)
	require.NoError(t, os.WriteFile(driver+"unbind", []byte("dax0.0"), 0))

	assert.Error(t, b.Read(data, r.Buffer()))
	assert.ErrorContains(t, r.Grow(4*mib), "it was removed or has failed")
	assert.ErrorContains(t, r.Repair(), "it was removed or has failed")
	assert.ErrorContains(t, r.Close(), "it was removed or has failed")
	_, err := tryOpen(t, daxDevice, b, mib, Resting)
	assert.Error(t, err)

	require.NoError(t, os.WriteFile(driver+"bind", []byte("dax0.0"), 0))
	r = open(t, daxDevice, b, 8*mib, Resting)
	assert.True(t, holds(r, fill(t, r, 2*mib, 2)))
}
