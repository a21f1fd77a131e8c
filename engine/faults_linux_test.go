package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/kernels"
)

// poolFile returns this process's path to the one file that it has open in dir. A pool's file has no name.
func poolFile(t *testing.T, dir string) string {
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir+"/") {
			return link
		}
	}
	t.Fatal("no file is open in", dir)
	return ""
}

func TestAPoolsFileCutShortIsAnErrorAndTheNextTurnWorks(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device string) {
		for _, pool := range []string{"l1", "l2", "l3"} {
			o, dir, r := engine.Options{Model: checkpoints + "gpt2", Device: device}, t.TempDir(), newDice(8).request()
			require.NoError(t, o.Place.Set(pool+"=file:"+dir))
			e := openSpied(t, o)
			w := e.workspace(r)
			cut := func() error { return os.Truncate(poolFile(t, dir), 0) }
			// First in mid-turn, once pages are reserved, and then between turns.
			left := 1
			e.spy.before = atCall(&left, cut)
			_, err := w.Ask(t.Context(), r.question, r.Generation)
			requireClear(t, err, "cut short")
			require.Equal(t, []int64{0, 0, 0}, e.held(), pool)
			want, held := essenceOf(e.askIn(w, r)), e.held()

			require.NoError(t, cut())
			_, err = e.workspace(r.with(attached("new", "A span that is not cached."))).Ask(t.Context(), r.question, r.Generation)
			requireClear(t, err, "cut short")
			require.Equal(t, want, essenceOf(e.askIn(w, r)), pool)
			require.Equal(t, held, e.held(), pool)
			require.Equal(t, want, essenceOf(openSpied(t, engine.Options{Model: o.Model, Device: device}).ask(r)), pool)
		}
	})
}

func TestWeightsCutShortUnderTheirMappingAreAnError(t *testing.T) {
	for _, device := range []string{"cpu", "ref"} {
		dir, r := t.TempDir(), newDice(9).request()
		require.NoError(t, os.CopyFS(dir, os.DirFS(checkpoints+"llama")))
		path := filepath.Join(dir, "model.safetensors")
		weights, err := os.ReadFile(path)
		require.NoError(t, err)
		e := openSpied(t, engine.Options{Model: dir, Device: device})
		w := e.workspace(r)
		want := essenceOf(e.askIn(w, r))
		require.NoError(t, os.Truncate(path, 0))
		_, err = w.Ask(t.Context(), r.question, r.Generation)
		requireClear(t, err, "cut short")
		require.NoError(t, os.WriteFile(path, weights, 0o600))
		require.Equal(t, want, essenceOf(e.askIn(w, r)), device)
	}
}

// fullDisk checks an L3 in dir that cannot grow from fill until the function that fill returns.
func fullDisk(t *testing.T, dir, cause string, fill func() (free func())) {
	o, r := engine.Options{Model: "random:tiny", KV: kernels.F32}, newDice(10).request()
	want := essenceOf(openSpied(t, o).ask(r))
	require.NoError(t, o.Place.Set("file:"+dir))
	e := openSpied(t, o)
	w, free := e.workspace(r), fill()
	_, err := w.Ask(t.Context(), r.question, r.Generation)
	free()
	requireClear(t, err, "L3: placement file:"+dir+": the pool cannot grow")
	require.ErrorContains(t, err, cause)
	require.Equal(t, []int64{0, 0, 0}, e.held())
	require.Equal(t, want, essenceOf(e.askIn(w, r)))
}

// Filling a disk needs one to spare, so here the pool's file refuses blocks by turning read-only.
func TestADiskThatGivesNoBlocksIsAnErrorAndTheNextTurnWorks(t *testing.T) {
	dir := t.TempDir()
	fullDisk(t, dir, "free some of that disk", func() func() {
		path := poolFile(t, dir)
		reopen := func(flag int) {
			file, err := os.OpenFile(path, flag, 0)
			require.NoError(t, err)
			defer file.Close()
			fd, err := strconv.Atoi(filepath.Base(path))
			require.NoError(t, errors.Join(err, unix.Dup3(int(file.Fd()), fd, unix.O_CLOEXEC)))
		}
		reopen(os.O_RDONLY)
		return func() { reopen(os.O_RDWR) }
	})
}

func TestGuestPlacementOnAFullDiskIsAnErrorAndTheNextTurnWorks(t *testing.T) {
	if os.Getenv("DIVKV_TEST_GUEST") == "" {
		t.Skip("runs in the virtual machine of scripts/qemu-test.sh")
	}
	fullDisk(t, "/small", unix.ENOSPC.Error(), func() func() {
		require.ErrorIs(t, os.WriteFile("/small/filler", make([]byte, 16<<20), 0o600), unix.ENOSPC)
		return func() { require.NoError(t, os.Remove("/small/filler")) }
	})
}
