package blob

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serve points the AWS variables at a server on loopback, and counts its requests.
func serve(t *testing.T, handler http.HandlerFunc) *atomic.Int32 {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
	t.Setenv("AWS_REGION", "us-east-1")
	return requests
}

func mock(t *testing.T, patience time.Duration, handler http.HandlerFunc) (Store, *atomic.Int32) {
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_SESSION_TOKEN", "hunter2")
	requests := serve(t, handler)
	store, err := Open("s3://bucket/kv", patience)
	require.NoError(t, err)
	return store, requests
}

func get(ctx context.Context, store Store, name string) (string, error) {
	body, _, err := store.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func startBody(w http.ResponseWriter) {
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Length", "100")
	_, _ = w.Write([]byte("half"))
	w.(http.Flusher).Flush()
}

func TestAfterAnOutageOnlyDeleteTries(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"drops":       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"unavailable": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"cuts a body": func(w http.ResponseWriter, _ *http.Request) { startBody(w) },
	} {
		t.Run(name, func(t *testing.T) {
			store, requests := mock(t, time.Minute, handler)
			_, err := get(t.Context(), store, "a")
			require.ErrorContains(t, err, "s3://bucket/kv at 127.0.0.1")
			require.NotErrorIs(t, err, fs.ErrNotExist)
			made := requests.Load()
			require.LessOrEqual(t, made, int32(2))

			_, errGet := get(t.Context(), store, "b")
			_, errList := store.List(t.Context())
			for _, again := range []error{errGet, errList, store.Put(t.Context(), "b"), store.Evict(t.Context(), "b")} {
				assert.Equal(t, err, again)
			}
			assert.Equal(t, made, requests.Load())
			assert.Error(t, store.Delete(t.Context(), "b"))
			assert.Greater(t, requests.Load(), made)
		})
	}
}

func TestAStalledRequestIsGivenUp(t *testing.T) {
	read := func(s Store) error { _, err := get(t.Context(), s, "a"); return err }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		call    func(Store) error
	}{
		"get":    {hang, read},
		"body":   {func(w http.ResponseWriter, r *http.Request) { startBody(w); hang(w, r) }, read},
		"put":    {hang, func(s Store) error { return s.Put(t.Context(), "a", []byte("x")) }},
		"list":   {hang, func(s Store) error { _, err := s.List(t.Context()); return err }},
		"delete": {hang, func(s Store) error { return s.Delete(t.Context(), "a") }},
	} {
		t.Run(name, func(t *testing.T) {
			store, _ := mock(t, 50*time.Millisecond, c.handler)
			assert.ErrorContains(t, c.call(store), "no answer for 50ms")
		})
	}
}

func TestNeitherACancelledCallerNorARefusedWriteStopsReads(t *testing.T) {
	store, _ := mock(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code><Message>"+r.Header.Get("X-Amz-Security-Token")+"</Message></Error>")
	})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := get(cancelled, store, "a")
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, store.Delete(cancelled, "a"), context.Canceled)

	err = store.Put(t.Context(), "a", []byte("x"))
	require.ErrorContains(t, err, "AccessDenied")
	assert.NotContains(t, err.Error(), "hunter2")
	_, err = get(t.Context(), store, "a")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestDeleteNeedsEveryConfirmation(t *testing.T) {
	for _, second := range []string{
		"", "<Error><Key>kv/b</Key><Code>InvalidArgument</Code></Error>", "<Error><Key>kv/b</Key><Code>AccessDenied</Code></Error>",
	} {
		store, _ := mock(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<DeleteResult><Deleted><Key>kv/a</Key></Deleted>"+second+"</DeleteResult>")
		})
		assert.Error(t, store.Delete(t.Context(), "a", "b"), second)
	}
}

func TestARealStoreIsUsedAgainAfterAnOutage(t *testing.T) {
	location := inS3(t)
	target, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var drops atomic.Int32 // how many more requests fail
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if drops.Add(-1) >= 0 {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})
	const patience = 2 * time.Second
	store, err := Open(location, patience)
	require.NoError(t, err)

	drops.Store(1)
	require.NoError(t, store.Put(t.Context(), "a", []byte("sent "), nil, []byte("twice")))
	require.NoError(t, store.Put(t.Context(), "revoked", []byte("x")))

	drops.Store(100)
	_, err = get(t.Context(), store, "a")
	require.Error(t, err)
	require.Error(t, store.Delete(t.Context(), "revoked"))

	drops.Store(0)
	require.NoError(t, store.Delete(t.Context(), "revoked"))
	time.Sleep(pause * patience)
	got, err := get(t.Context(), store, "a")
	require.NoError(t, err)
	assert.Equal(t, "sent twice", got)
	_, err = get(t.Context(), store, "revoked")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestALocationOpensOnlyTheStoreThatItIsIn(t *testing.T) {
	first, _ := mock(t, time.Second, http.NotFound)
	again, err := Open(first.Location(), time.Second)
	require.NoError(t, err)
	assert.Equal(t, first.Location(), again.Location())
	endpoint := os.Getenv("AWS_ENDPOINT_URL_S3")

	second, _ := mock(t, time.Second, http.NotFound) // which has a bucket of the same name
	assert.NotEqual(t, first.Location(), second.Location())
	_, err = Open(first.Location(), time.Second)
	assert.ErrorContains(t, err, `s3://bucket/kv is in the store at "`+endpoint)
}
