package hub

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheHubsHeadersNameTheCause(t *testing.T) {
	for _, c := range []struct {
		status             int
		header, value, say string
	}{
		{403, "X-Error-Message", "Access to this resource is disabled.", "has been disabled"},
		{429, "X-Error-Code", "EgressLimitReached", "limit on downloads"},
		{429, "RateLimit", `"api";r=0;t=240`, "try again in 4m0s"},
		{503, "Retry-After", "90", "try again in 1m30s"},
	} {
		h := newFakeHub(t)
		h.on("main", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(c.header, c.value)
			w.WriteHeader(c.status)
		})
		_, err := Fetch(t.Context(), repo, want(config), nil)
		requireLine(t, err, c.say)
		assert.Len(t, h.seen("", ""), 1)
	}
}

func TestAShortPauseThatTheHubAsksForIsKept(t *testing.T) {
	newFakeHub(t)
	c, err := newClient(repo, "main")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) { // on a clock of its own
		opens := time.Now().Add(30 * time.Second)
		require.NoError(t, retry(t.Context(), func() (bool, error) {
			if time.Now().Before(opens) {
				return false, c.explain(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"30"}}})
			}
			return false, nil
		}))
	})
}
