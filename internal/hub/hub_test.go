package hub

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFetchWritesTheLayoutOfHuggingfaceHub(t *testing.T) {
	h := newFakeHub(t)
	names := []string{config, weights, "empty", "a b/c#%"}
	dir, err := Fetch(t.Context(), repo, want(names...), nil)
	require.NoError(t, err)

	assert.Equal(t, h.cached("snapshots", h.commit()), dir)
	h.requireHolds(t, dir, names...)
	assert.NoFileExists(t, filepath.Join(dir, "unused"))
	ref, err := os.ReadFile(h.cached("refs", "main"))
	require.NoError(t, err)
	assert.Equal(t, h.commit(), string(ref))
	assert.FileExists(t, filepath.Join(h.root, ".locks", "models--owner--tiny", h.weightsSum()+".lock"))
	if runtime.GOOS == "windows" {
		return
	}
	for name, blob := range map[string]string{
		config:  "ce013625030ba8dba906f756967f9e9ca394464a", // echo hello | git hash-object --stdin
		weights: h.weightsSum(),
	} {
		target, err := os.Readlink(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, "../../blobs/"+blob, target)
	}
}

func TestSelectReadsFilesToDecide(t *testing.T) {
	h := newFakeHub(t)
	h.files["index"] = weights
	choose := func(files []string, read func(string) ([]byte, error)) ([]string, error) {
		assert.Equal(t, []string{"a b/c#%", config, "empty", "index", weights, "unused"}, files)
		_, err := read("absent")
		assert.ErrorIs(t, err, os.ErrNotExist)
		shard, err := read("index")
		return []string{string(shard)}, err
	}
	for range 2 {
		dir, err := Fetch(t.Context(), repo, choose, nil)
		require.NoError(t, err)
		h.requireHolds(t, dir, weights)
		t.Setenv("HF_HUB_OFFLINE", "1")
	}
}

func TestSelectsRefusalStopsTheDownload(t *testing.T) {
	h := newFakeHub(t)
	refusal := errors.New("unsupported")
	_, err := Fetch(t.Context(), repo, func([]string, func(string) ([]byte, error)) ([]string, error) {
		return []string{weights}, refusal
	}, nil)
	require.ErrorIs(t, err, refusal)
	assert.Empty(t, h.seen(weights, ""))
}

func TestFetchUsesNoNetworkForWhatIsCached(t *testing.T) {
	for name, tree := range map[string]string{
		"no tree":      "",
		"damaged tree": "{",
		"tree":         `{"format_version": 1, "files": {"config.json": {"size": 6}, "model.safetensors": {"size": 100000}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newFakeHub(t)
			write(t, h.cached("refs", "main"), h.commit())
			write(t, h.cached("snapshots", h.commit(), config), h.files[config])
			if tree != "" {
				write(t, h.cached("trees", h.commit()+".json"), tree)
			}
			dir, err := Fetch(t.Context(), repo, want(config), func(Progress) { t.Error("progress without a download") })
			require.NoError(t, err)
			h.requireHolds(t, dir, config)
			assert.Empty(t, h.seen("", ""))

			dir, err = Fetch(t.Context(), repo, want(config, weights), nil)
			require.NoError(t, err)
			h.requireHolds(t, dir, config, weights)
			assert.Empty(t, h.seen(config, ""), "only what is missing is downloaded")
		})
	}
}

func TestOnlyACompleteUpdateMovesToANewCommit(t *testing.T) {
	h := newFakeHub(t)
	choose := want(config, weights)
	old, err := Fetch(t.Context(), repo, choose, nil)
	require.NoError(t, err)
	h.files[config] = "newer"

	h.on(config, http.NotFound)
	_, err = Update(t.Context(), repo, choose, nil)
	require.Error(t, err)
	dir, err := Fetch(t.Context(), repo, choose, nil)
	require.NoError(t, err)
	assert.Equal(t, old, dir)

	h.on("", nil)
	updated, err := Update(t.Context(), repo, choose, nil)
	require.NoError(t, err)
	h.requireHolds(t, updated, config, weights)
	dir, err = Fetch(t.Context(), repo, choose, nil)
	require.NoError(t, err)
	assert.Equal(t, updated, dir)
	if runtime.GOOS != "windows" {
		assert.Len(t, h.seen(weights, ""), 1, "commits share a blob")
	}
}

func TestOfflineNeverAsks(t *testing.T) {
	h := newFakeHub(t)
	t.Setenv("HF_HUB_OFFLINE", "true")
	_, err := Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "owner/tiny: not in the cache at "+h.root+", and HF_HUB_OFFLINE is set")
	_, err = Update(t.Context(), repo, want(config), nil)
	requireLine(t, err, "HF_HUB_OFFLINE")
	assert.Empty(t, h.seen("", ""))

	t.Setenv("HF_HUB_OFFLINE", "0")
	_, err = Fetch(t.Context(), repo, want(config), nil)
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err = Fetch(t.Context(), repo, want(config, weights), nil)
	requireLine(t, err, "model.safetensors is not in the cache")
}

func TestEachRefusalOfTheHubIsOneLine(t *testing.T) {
	answer := func(status int, code, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Error-Code", code)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	listing := func(oid string) http.HandlerFunc {
		return answer(200, "", `[{"type": "file", "path": "model.safetensors", "size": 5, "lfs": {"oid": "`+oid+`"}}]`)
	}
	const page = "<html>\nSign in\n</html>"
	for _, c := range []struct {
		name, path, token string
		answer            http.HandlerFunc
		want              string
	}{
		{"missing", "main", "", answer(401, "", page), "no such model"},
		{"missing, with a token", "main", "secret", answer(404, "RepoNotFound", page), "no such model"},
		{"wrong token", "main", "secret", answer(401, "", page), "refused HF_TOKEN"},
		{"token of two lines", "main", "secret\nmore", nil, "HF_TOKEN holds a line break"},
		{"gated", weights, "", answer(401, "GatedRepo", page), "gated; accept its terms"},
		{"gated, with a token", weights, "secret", answer(403, "GatedRepo", page), "gated; accept its terms"},
		{"gated, by its masked checksum", "tree", "", listing(strings.Repeat("*", 64)), "gated"},
		{"forbidden", "main", "", answer(403, "", page), "refused access (403 Forbidden)"},
		{"overloaded", "main", "", answer(503, "", page), "503 Service Unavailable; try again later"},
		{"captive portal", "main", "", answer(200, "", page), "does not answer as a Hugging Face Hub"},
		{"a path for a commit", "main", "", answer(200, "", `{"sha": "../x"}`), "does not answer as a Hugging Face Hub"},
		{"a path for a checksum", "tree", "", listing("../x"), "no valid size and checksum"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newFakeHub(t)
			t.Setenv("HF_TOKEN", c.token)
			h.on(strings.Replace(c.path, "tree", h.commit(), 1), c.answer)
			_, err := Fetch(t.Context(), repo, want(weights), nil)
			requireLine(t, err, c.want)
			assert.NotContains(t, err.Error(), "secret")
			assert.NoFileExists(t, h.cached("refs", "main"))
		})
	}
}

func TestNoNetworkIsOneLine(t *testing.T) {
	h := newFakeHub(t)
	h.on("", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "owner/tiny: cannot reach "+h.Listener.Addr().String())

	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.02")
	h.on("", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err = Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "no answer for 20ms")

	t.Setenv("HF_ENDPOINT", "no scheme")
	_, err = Fetch(t.Context(), repo, want(config), nil)
	requireLine(t, err, "HF_ENDPOINT is not an address")
}

func TestTokenFollowsRedirectsOnlyWithinTheEndpoint(t *testing.T) {
	h := newFakeHub(t)
	t.Setenv("HF_TOKEN", "secret\n")
	cdn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		fmt.Fprint(w, h.files[weights])
	}))
	defer cdn.Close()
	h.on(weights, func(w http.ResponseWriter, r *http.Request) {
		next := "/moved/" + weights
		if r.URL.Path == next {
			next = cdn.URL
		}
		http.Redirect(w, r, next, http.StatusFound)
	})
	dir, err := Fetch(t.Context(), repo, want(weights), nil)
	require.NoError(t, err)
	h.requireHolds(t, dir, weights)
	assert.Equal(t, []string{"Bearer secret", "Bearer secret"}, h.seen(weights, "Authorization"))
}

func TestNamesThatLeaveTheCacheAreRefused(t *testing.T) {
	h := newFakeHub(t)
	for _, name := range []string{"../x", "a/../../x", filepath.Join(t.TempDir(), "x"), `..\x`, "C:x", ".", "", "a\nb"} {
		h.files = map[string]string{name: "content"}
		_, err := Fetch(t.Context(), repo, want(name), nil)
		requireLine(t, err, "could lead out of the cache")
	}
	for _, name := range []string{"", "../x", "a/b/c", "a/..", "a--b/c", "/a", `a\b`, "a/b?c", "a/b\n"} {
		_, err := Fetch(t.Context(), name, want(config), nil)
		requireLine(t, err, "is not a Hugging Face name")
	}
	assert.NoDirExists(t, h.root)
}

func TestCacheRootFollowsTheEnvironment(t *testing.T) {
	clearEnvironment(t)
	home, err := os.UserHomeDir()
	require.NoError(t, err)
	// Each setting overrides those above it.
	for _, c := range []struct{ name, value, want string }{
		{"HF_HOME", "", home + "/.cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", home + "/hf/hub"},
		{"HUGGINGFACE_HUB_CACHE", "old", "old"},
		{"HF_HUB_CACHE", "new", "new"},
	} {
		t.Setenv(c.name, c.value)
		root, err := cacheRoot()
		require.NoError(t, err)
		assert.Equal(t, filepath.Clean(c.want), root)
	}
}
