package hub

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	repo    = "owner/tiny"
	weights = "model.safetensors"
	config  = "config.json"
)

// fakeHub serves one repository, two files to a page, and is the HF_ENDPOINT of a
// test with an empty cache.
type fakeHub struct {
	*httptest.Server
	root string // of the cache

	mu        sync.Mutex
	files     map[string]string
	requests  []*http.Request
	intercept func(http.ResponseWriter, *http.Request) (handled bool)
}

func newFakeHub(t *testing.T) *fakeHub {
	h := &fakeHub{files: map[string]string{
		config:    "hello\n",
		weights:   strings.Repeat("0123456789", 10_000),
		"unused":  "never chosen",
		"empty":   "",
		"a b/c#%": "an odd name",
	}}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	clearEnvironment(t)
	home := t.TempDir()
	h.root = filepath.Join(home, "hub")
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", h.URL+"/")
	return h
}

func clearEnvironment(t *testing.T) {
	for name := range strings.FieldsSeq(`HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE XDG_CACHE_HOME
		HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_PROFILE HF_HUB_DISABLE_IMPLICIT_TOKEN HF_HUB_DISABLE_SYMLINKS
		HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HF_HUB_DOWNLOAD_TIMEOUT HF_HUB_ETAG_TIMEOUT`) {
		t.Setenv(name, "")
	}
}

func (h *fakeHub) commit() string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, h.files)))
}

func (h *fakeHub) weightsSum() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(h.files[weights])))
}

func (h *fakeHub) cached(path ...string) string {
	return filepath.Join(append([]string{h.root, "models--owner--tiny"}, path...)...)
}

// on lets f answer the requests whose path ends in suffix.
func (h *fakeHub) on(suffix string, f http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if f == nil || !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		f(w, r)
		return true
	}
}

// seen returns a header of each request so far whose path ends in suffix.
func (h *fakeHub) seen(suffix, header string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var values []string
	for _, r := range h.requests {
		if strings.HasSuffix(r.URL.Path, suffix) {
			values = append(values, r.Header.Get(header))
		}
	}
	return values
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.requests = append(h.requests, r)
	intercept := h.intercept
	h.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		h.serve(w, r)
	}
}

func (h *fakeHub) serve(w http.ResponseWriter, r *http.Request) {
	name, isFile := strings.CutPrefix(r.URL.Path, "/"+repo+"/resolve/"+h.commit()+"/")
	switch content, exists := h.files[name]; {
	case isFile && exists:
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	case r.URL.Path == "/api/models/"+repo+"/revision/main":
		fmt.Fprintf(w, `{"sha": %q}`, h.commit())
	case r.URL.Path == "/api/models/"+repo+"/tree/"+h.commit():
		h.serveTree(w, r)
	default:
		w.Header().Set("X-Error-Code", "RepoNotFound")
		http.NotFound(w, r)
	}
}

func (h *fakeHub) serveTree(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	names := slices.Sorted(maps.Keys(h.files))[from:]
	if len(names) > 2 {
		names = names[:2]
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?cursor=%d>; rel="next"`, h.URL, r.URL.Path, from+2))
	}
	items := []any{map[string]any{"type": "directory", "path": "a b"}}
	for _, name := range names {
		content := h.files[name]
		item := map[string]any{"type": "file", "path": name, "size": len(content)}
		item["oid"] = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
		if name == weights {
			item["oid"] = strings.Repeat("1", 40)
			item["lfs"] = map[string]any{"oid": h.weightsSum(), "size": len(content)}
		}
		items = append(items, item)
	}
	_ = json.NewEncoder(w).Encode(items)
}

// cutOff makes a handler drop its connection after n bytes of the body.
func cutOff(n int, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		next(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(n))
	}
}

// want is a Select that fails unless all of the names are listed.
func want(names ...string) Select {
	return func(files []string, _ func(string) ([]byte, error)) ([]string, error) {
		for _, name := range names {
			if !slices.Contains(files, name) {
				return nil, fmt.Errorf("no %s", name)
			}
		}
		return names, nil
	}
}

func (h *fakeHub) requireHolds(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, []byte(h.files[name])), "%s has other content", name)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
}

func requireLine(t *testing.T, err error, part string) {
	t.Helper()
	require.ErrorContains(t, err, part)
	require.NotContains(t, err.Error(), "\n")
}
