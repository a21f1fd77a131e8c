package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ifAny is a Select of the settings, and of another file if there is one.
func ifAny(name string, essential bool) Select {
	return func(_ []string, read func(string) ([]byte, error)) ([]string, error) {
		if _, err := read(name); essential && err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return []string{config}, nil
	}
}

func partlyFilled(t *testing.T) *fakeHub {
	h := newFakeHub(t)
	write(t, h.cached("refs", "main"), h.commit())
	write(t, h.cached("snapshots", h.commit(), config), h.files[config])
	return h
}

func TestACacheThatWasFilledInPartIsCompletedOnce(t *testing.T) {
	h := partlyFilled(t)
	dir, err := Fetch(t.Context(), repo, ifAny("unused", false), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, "unused")

	asked := len(h.seen("", ""))
	for _, name := range []string{"unused", "absent"} {
		_, err = Fetch(t.Context(), repo, ifAny(name, true), nil)
		require.NoError(t, err)
	}
	assert.Len(t, h.seen("", ""), asked)
}

func TestAFileThatIsMarkedAbsentIsNotAskedFor(t *testing.T) {
	h := partlyFilled(t)
	write(t, h.cached(".no_exist", h.commit(), "absent"), "")
	_, err := Fetch(t.Context(), repo, ifAny("absent", true), nil)
	require.NoError(t, err)
	assert.Empty(t, h.seen("", ""))
}

func TestWithoutTheHubAPartlyFilledCacheServesOnlyIfNothingEssentialMayBeMissing(t *testing.T) {
	for _, offline := range []string{"1", "0"} {
		h := partlyFilled(t)
		t.Setenv("HF_HUB_OFFLINE", offline)
		h.on("", http.NotFound)
		_, err := Fetch(t.Context(), repo, ifAny("unused", false), nil)
		require.NoError(t, err)
		_, err = Fetch(t.Context(), repo, ifAny("unused", true), nil)
		require.Error(t, err)
	}
}

func TestADownloadThatFailsIsNeverPassedOver(t *testing.T) {
	h := partlyFilled(t)
	h.on("unused", http.NotFound)
	_, err := Fetch(t.Context(), repo, ifAny("unused", false), nil)
	requireLine(t, err, "unused")
}

func TestRevisionsAreCachedApart(t *testing.T) {
	h := newFakeHub(t)
	old := h.commit()
	for _, revision := range []string{"v1.0", "refs/pr/1", old[:7], old} {
		h.on("/revision/"+revision, func(w http.ResponseWriter, r *http.Request) {
			assert.NotContains(t, r.RequestURI, "pr/1", "a revision is one part of the path")
			fmt.Fprintf(w, `{"sha": %q}`, old)
		})
		_, err := Update(t.Context(), repo+"@"+revision, want(config), nil)
		require.NoError(t, err)
	}
	assert.FileExists(t, h.cached("refs", "refs", "pr", "1"))
	assert.NoFileExists(t, h.cached("refs", old))
	assert.NoFileExists(t, h.cached("refs", "main"))

	h.files[config] = "newer"
	_, err := Fetch(t.Context(), repo, want(config), nil)
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "1")
	for name, commit := range map[string]string{"": h.commit(), "@main": h.commit(), "@v1.0": old, "@refs/pr/1": old, "@" + old: old} {
		dir, err := Fetch(t.Context(), repo+name, want(config), nil)
		require.NoError(t, err)
		assert.Equal(t, commit, filepath.Base(dir), name)
	}
}

func TestABadRevisionIsNamed(t *testing.T) {
	h := newFakeHub(t)
	for _, revision := range []string{"", "../x", "/x", "a\nb"} {
		_, err := Fetch(t.Context(), repo+"@"+revision, want(config), nil)
		requireLine(t, err, "is not a revision")
	}
	h.on("v9", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		http.NotFound(w, r)
	})
	_, err := Fetch(t.Context(), repo+"@v9", want(config), nil)
	requireLine(t, err, `no branch, tag or commit "v9"`)

	other := strings.Repeat("b", sha1Digits)
	h.on(other, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha": %q}`, h.commit()) })
	_, err = Fetch(t.Context(), repo+"@"+other, want(config), nil)
	requireLine(t, err, "does not answer as a Hugging Face Hub")
}
