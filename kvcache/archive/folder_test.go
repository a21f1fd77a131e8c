package archive_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/divkv/divkv/internal/blob"
	"github.com/divkv/divkv/kvcache/archive"
)

func TestVersion1IsStillRead(t *testing.T) {
	dir := t.TempDir() // a Get changes the folder
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	for name, secret := range secrets {
		got, err := open(t, dir, archive.Options{Secret: secret}).Get(t.Context(), key(1), 15)
		require.NoError(t, err, name)
		assert.Equal(t, "keys and values", string(got), name)
	}
}

func TestOpenTouchesNothingAndFixesTheLocation(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	a := open(t, "./kv/", archive.Options{Bytes: 1 << 20})
	assert.Equal(t, filepath.Join(dir, "kv"), a.Location())
	assert.NoDirExists(t, "kv")
	t.Chdir(t.TempDir())
	require.NoError(t, a.Put(t.Context(), key(1), data(1, 10)))
	assert.FileExists(t, filepath.Join(dir, "kv", a.Name(key(1))))
}

func TestFolderAgreesWithASimpleLRU(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		raw, err := blob.Open(dir, 0)
		require.NoError(t, err)
		// Entries are both smaller and larger than what may be written between two listings.
		const budget = 4000
		size := func(n int) int { return []int{10, 100, 1500}[n%3] }
		var a *archive.Archive
		reopen := func(*rapid.T) {
			a, err = archive.Open(dir, archive.Options{Bytes: budget})
			require.NoError(t, err)
		}
		reopen(t)

		var order []int
		drop := func(n int) { order = slices.DeleteFunc(order, func(m int) bool { return m == n }) }
		total := func() (sum int) {
			for _, n := range order {
				sum += size(n) + overhead
			}
			return sum
		}
		keys := rapid.IntRange(0, 11)
		t.Repeat(map[string]func(*rapid.T){
			"reopen": reopen,
			"put": func(t *rapid.T) {
				for _, n := range rapid.SliceOfN(keys, 1, 3).Draw(t, "keys") {
					require.NoError(t, a.Put(background, key(n), data(n, size(n))))
					drop(n)
					for order = append(order, n); total() > budget; {
						order = order[1:]
					}
				}
			},
			"get": func(t *rapid.T) {
				if n := keys.Draw(t, "key"); has(t, a, n, size(n)) {
					drop(n)
					order = append(order, n)
				}
			},
			"": func(t *rapid.T) {
				var want []string
				for _, n := range order {
					want = append(want, a.Name(key(n)))
				}
				got, _ := stored(t, raw)
				require.ElementsMatch(t, want, got)
			},
		})
	})
}

func TestPartialFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	a := open(t, dir, archive.Options{})
	require.NoError(t, a.Put(t.Context(), key(0), nil))
	plant := func(n int, age time.Duration) string {
		path := filepath.Join(dir, ".divkv-partial", a.Name(key(n))+".123")
		require.NoError(t, os.WriteFile(path, data(n, 10), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		return path
	}
	abandoned, live := plant(1, time.Hour), plant(2, 0)
	require.NoError(t, a.Put(t.Context(), key(3), nil))
	assert.NoFileExists(t, abandoned)
	assert.FileExists(t, live)
	require.NoError(t, archive.Purge(t.Context(), dir, a.Name(key(2))))
	assert.NoFileExists(t, live)
}

func TestDeleteSaysWhenSomethingIsLeft(t *testing.T) {
	dir := t.TempDir()
	a := open(t, dir, archive.Options{})
	require.NoError(t, os.MkdirAll(filepath.Join(dir, a.Name(key(1)), "stuck"), 0o700))
	require.NoError(t, a.Put(t.Context(), key(2), nil))
	assert.ErrorContains(t, a.Delete(t.Context(), key(1), key(2)), a.Name(key(1)))
	assert.False(t, has(t, a, 2, 0), "the others still go")
}

const (
	sharedKeys   = 60
	sharedSize   = 32 << 10
	sharedBudget = 40 * (sharedSize + overhead)
)

// churn reads and writes shared keys; any damage or mixed-up entry fails it.
func churn(t *testing.T, a *archive.Archive, from, rounds int) {
	for i := from; i < from+rounds; i++ {
		n := i * 7 % sharedKeys
		assert.NoError(t, a.Put(background, key(n), data(n, sharedSize)))
		has(t, a, i*11%sharedKeys, sharedSize)
	}
}

func TestProcessesShareAFolderAndMayBeKilled(t *testing.T) {
	if dir := os.Getenv("DIVKV_TEST_WRITER"); dir != "" {
		a := open(t, dir, archive.Options{Bytes: sharedBudget})
		churn(t, a, 0, 20)
		fmt.Println("writing")
		for i := 0; i < 1e5 && !t.Failed(); i++ {
			churn(t, a, i, 1)
		}
		return
	}
	dir := t.TempDir()
	a := open(t, dir, archive.Options{Bytes: sharedBudget})
	for kill := range 5 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "DIVKV_TEST_WRITER="+dir)
		out, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		require.Equal(t, "writing\n", line)
		var writers sync.WaitGroup
		for w := range 3 {
			writers.Go(func() { churn(t, a, 13*w+kill, 20) })
		}
		writers.Wait()
		require.NoError(t, child.Process.Kill())
		require.ErrorContains(t, child.Wait(), "killed", "the writer had failed")
	}

	raw, err := blob.Open(dir, 0)
	require.NoError(t, err)
	churn(t, a, 0, 4) // past a sixteenth of the budget, so it has seen the other's entries
	_, size := stored(t, raw)
	assert.LessOrEqual(t, size, int64(sharedBudget))
	assert.Greater(t, size, int64(sharedBudget/2))

	var all [][32]byte
	for n := range sharedKeys {
		has(t, a, n, sharedSize)
		all = append(all, key(n))
	}
	require.NoError(t, a.Delete(t.Context(), all...))
	left, err := filepath.Glob(dir + "/*/*")
	require.NoError(t, err)
	names, _ := stored(t, raw)
	assert.Empty(t, append(left, names...))
}
