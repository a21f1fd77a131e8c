package engine_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// ranApart runs the test in a process of its own, unless this is that process. Limits on files would fail the
// test runner's own writes too.
func ranApart(t *testing.T) bool {
	if os.Getenv(victimVariable) != "" {
		return false
	}
	alone := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	alone.Env = append(os.Environ(), victimVariable+"=1")
	output, _ := alone.CombinedOutput()
	require.Contains(t, string(output), "--- PASS: "+t.Name()+" ")
	return true
}

// withFileLimit runs f with a limit on the size of files, which makes writes fail as a full disk does.
func withFileLimit(t *testing.T, bytes uint64, f func()) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: old.Max}))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old)) }()
	f()
}

// withoutWriting runs f as one who may only read a folder of t.TempDir's.
func withoutWriting(t *testing.T, dir string, f func()) {
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o555) }))
	defer func() {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
	}()
	if os.Geteuid() == 0 { // whom no mode stops
		const nobody = 65534
		require.NoError(t, syscall.Seteuid(nobody))
		defer func() { require.NoError(t, syscall.Seteuid(0)) }()
	}
	require.Error(t, os.WriteFile(filepath.Join(dir, "probe"), nil, 0o600))
	f()
}

func TestAWorkspaceOnAFullDiskLosesNothingAndRecovers(t *testing.T) {
	if ranApart(t) {
		return
	}
	d, e, storage := newDice(11), openSpied(t, engine.Options{}), engine.Storage{Dir: t.TempDir()}
	w := e.desk(storage, engine.Settings{L2: 300})
	w.add(d.filler(4))
	for _, limit := range []uint64{0, 10 << 10, 200 << 10} {
		before := w.texts()
		withFileLimit(t, limit, func() {
			_, err := w.Add(t.Context(), record.Provenance{}, d.filler(2000).text)
			require.ErrorContains(t, err, "the disk may be full")
			require.Contains(t, string(must(w.Export(t.Context()))(t)), "filler", limit)
		})
		require.Equal(t, before, w.texts())
		w.chat("boat")
	}
	before := w.texts()
	require.NoError(t, w.Close())
	require.Equal(t, before, e.desk(storage, engine.Settings{}).texts())
}

func TestReadingNeedsNoWriteWhateverAWriterLeft(t *testing.T) {
	if ranApart(t) {
		return
	}
	e := openSpied(t, engine.Options{})
	for _, key := range []string{"", "a key"} {
		dir := t.TempDir()
		w := e.desk(engine.Storage{Dir: dir, Key: key}, engine.Settings{})
		w.add(attached("boat", "The boat is blue."))
		// A copy of the files is what a kill at that moment would leave.
		states := map[string]string{"at rest": copyOf(t, dir)}
		whileWriting(t, filepath.Join(dir, "workspace.db"), func(ctx context.Context) error {
			return w.Remember(ctx, "Well?", tooMuchToHold)
		}, func() { states["a journal to roll back"] = copyOf(t, dir) })
		whileWriting(t, filepath.Join(dir, "workspace.db-wal"), func(ctx context.Context) error {
			_, err := w.Add(ctx, record.Provenance{}, tooMuchToHold)
			return err
		}, func() {
			states["a log"], states["a log that was copied without its index"] = copyOf(t, dir), copyOf(t, dir)
			require.NoError(t, os.Remove(filepath.Join(states["a log that was copied without its index"], "workspace.db-shm")))
		})
		if key == "" {
			states["format 1"] = copyOf(t, fixtures+"v1")
		}
		for name, dir := range states {
			read := func() {
				storage := engine.Storage{Dir: dir, Key: key, ReadOnly: true}
				reader, err := e.OpenWorkspace(t.Context(), storage, engine.Settings{})
				require.NoError(t, err, name)
				defer reader.Close()
				assert.Equal(t, []string{"boat"}, desk{reader, t}.recalled("boat"), name)
				assert.NotEmpty(t, must(reader.Export(t.Context()))(t), name)
				assert.Error(t, reader.LogExport(t.Context()), name)
			}
			withoutWriting(t, dir, read)
			withFileLimit(t, 0, read)
			assert.Contains(t, bare(t, engine.Storage{Dir: dir, Key: key}).textsInOrder(), "The boat is blue.", name)
		}
	}
}
