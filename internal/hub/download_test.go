package hub

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDownloadOutlastsDroppedConnections(t *testing.T) {
	h := newFakeHub(t)
	h.on(weights, cutOff(20_000, h.serve))
	var done []int64
	dir, err := Fetch(t.Context(), repo, want(weights), func(p Progress) {
		assert.Equal(t, Progress{weights, p.Done, 100_000}, p)
		done = append(done, p.Done)
	})
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)
	assert.Equal(t, []string{"", "bytes=20000-", "bytes=40000-", "bytes=60000-", "bytes=80000-"}, h.seen(weights, "Range"))
	assert.True(t, slices.IsSorted(done))
	assert.Equal(t, []int64{0, 100_000}, []int64{done[0], done[len(done)-1]})
}

func TestDownloadThatNeverAdvancesGivesUp(t *testing.T) {
	h := newFakeHub(t)
	h.on(weights, cutOff(10, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, h.files[weights]) }))
	_, err := Fetch(t.Context(), repo, want(weights), nil)
	requireLine(t, err, "run again to resume")
	assert.Len(t, h.seen(weights, ""), attempts)
}

func TestCancelledDownloadResumes(t *testing.T) {
	h := newFakeHub(t)
	h.on(weights, cutOff(30_000, h.serve))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Fetch(ctx, repo, want(weights), func(p Progress) {
		if p.Done == 30_000 {
			cancel()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.NoFileExists(t, h.cached("snapshots", h.commit(), weights))

	h.on("", nil)
	dir, err := Fetch(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)
	assert.Equal(t, []string{"", "bytes=30000-"}, h.seen(weights, "Range"))
}

func TestAnyLeftoverEndsInTheRightFile(t *testing.T) {
	for _, c := range []struct {
		name, leftover string
		ignoresRanges  bool
		ranges         []string
	}{
		{"complete", strings.Repeat("0123456789", 10_000), false, nil},
		{"wrong", "wrong", false, []string{"bytes=5-", ""}},
		{"too long", strings.Repeat("0123456789", 10_001), false, []string{""}},
		{"server ignores ranges", "01234", true, []string{"bytes=5-"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newFakeHub(t)
			write(t, h.cached("blobs", h.weightsSum()+".incomplete"), c.leftover)
			if c.ignoresRanges {
				h.on(weights, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, h.files[weights]) })
			}
			dir, err := Fetch(t.Context(), repo, want(weights), nil)
			require.NoError(t, err)
			h.requireHolds(t, dir, weights)
			assert.Equal(t, c.ranges, h.seen(weights, "Range"))
		})
	}
}

func TestWrongBytesNeverEnterTheCache(t *testing.T) {
	for _, name := range []string{config, weights} {
		h := newFakeHub(t)
		h.on(name, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "X"+h.files[name][1:]) })
		_, err := Fetch(t.Context(), repo, want(name), nil)
		requireLine(t, err, name+": what arrived does not match its checksum")
		blobs, err := os.ReadDir(h.cached("blobs"))
		require.NoError(t, err)
		assert.Empty(t, blobs)
	}
}

func TestDamageInTheCacheIsMended(t *testing.T) {
	h := newFakeHub(t)
	dir, err := Fetch(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)

	write(t, filepath.Join(dir, weights), "truncated")
	_, err = Fetch(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)

	write(t, filepath.Join(dir, weights), "X"+h.files[weights][1:])
	_, err = Update(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)
}

// The lock belongs to an open file, so goroutines contend as processes do.
func TestConcurrentFetchesDownloadOnce(t *testing.T) {
	h := newFakeHub(t)
	h.on(weights, cutOff(60_000, h.serve))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			dir, err := Fetch(t.Context(), repo, want(config, weights), nil)
			assert.NoError(t, err)
			assert.FileExists(t, filepath.Join(dir, weights))
		})
	}
	wg.Wait()
	h.requireHolds(t, h.cached("snapshots", h.commit()), config, weights)
	assert.Equal(t, []string{"", "bytes=60000-"}, h.seen(weights, "Range"))
}

func TestWaitingShowsTheOthersProgressAndCanBeCancelled(t *testing.T) {
	h := newFakeHub(t)
	held, err := lock(t.Context(), filepath.Join(h.root, ".locks", "models--owner--tiny", h.weightsSum()+".lock"), nil)
	require.NoError(t, err)
	defer held.Close()
	write(t, h.cached("blobs", h.weightsSum()+".incomplete"), "012")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = Fetch(ctx, repo, want(weights), func(p Progress) {
		assert.Equal(t, Progress{weights, 3, 100_000}, p)
		cancel()
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, h.seen(weights, ""))
}

func TestUnwritableCacheIsOneLine(t *testing.T) {
	h := newFakeHub(t)
	write(t, h.root, "a file where the folder should be")
	_, err := Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "cannot write to the cache")
}
