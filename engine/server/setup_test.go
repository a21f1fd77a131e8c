package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine"
)

type object = map[string]any

const (
	chatPath       = "/v1/chat/completions"
	completionPath = "/v1/completions"
	space          = "/v1/workspaces/w"
	tower          = "The tower has 142 steps, and was built of grey granite."
)

// rig is a server of the tiny model on loopback, and a client of it.
type rig struct {
	*server
	t         testing.TB
	url, key  string
	client    *http.Client
	stop      func()
	interrupt func()
	// ending is the error that the server is to end with.
	ending *error
}

func start(t testing.TB, options Options) *rig { return startModel(t, "llama", options) }

func startModel(t testing.TB, model string, options Options) *rig {
	return startEngine(t, engine.Options{Model: "../../testdata/models/" + model, Device: "cpu", Threads: 1, Trace: true}, options)
}

func startEngine(t testing.TB, loading engine.Options, options Options) *rig {
	e, err := engine.Open(t.Context(), loading)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s, err := newServer(e, listener.Addr(), options)
	require.NoError(t, err)
	ctx, interrupt := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.serve(ctx, listener) }()
	r := &rig{server: s, t: t, url: "http://" + listener.Addr().String(), client: &http.Client{Transport: &http.Transport{}},
		interrupt: interrupt}
	r.ending = new(error)
	r.stop = sync.OnceFunc(func() {
		r.client.CloseIdleConnections()
		interrupt()
		require.ErrorIs(t, <-served, *r.ending)
		require.NoError(t, e.Close())
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) as(key string) *rig {
	other := *r
	other.key = key
	return &other
}

// open sends a request. A body that is not a string is sent as JSON.
func (r *rig) open(ctx context.Context, method, path string, body any, headers ...string) (*http.Response, error) {
	text, isText := body.(string)
	if !isText && body != nil {
		data, _ := json.Marshal(body)
		text = string(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.key)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	return r.client.Do(request)
}

type got struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

func (r *rig) do(method, path string, body any, headers ...string) got {
	r.t.Helper()
	response, err := r.open(r.t.Context(), method, path, body, headers...)
	require.NoError(r.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return got{r.t, response.StatusCode, response.Header, string(data)}
}

// at requires success, and returns the value at a path such as "choices.0.text".
func (g got) at(path string) (value any) {
	g.t.Helper()
	require.Less(g.t, g.status, 300, g.body)
	require.NoError(g.t, json.Unmarshal([]byte(g.body), &value))
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		if i, err := strconv.Atoi(name); err == nil {
			require.Greater(g.t, len(value.([]any)), i, g.body)
			value = value.([]any)[i]
		} else {
			require.NotNil(g.t, value, g.body)
			value = value.(object)[name]
		}
	}
	return value
}

func (g got) refused(status int, cause string) {
	g.t.Helper()
	require.Equal(g.t, status, g.status, g.body)
	var reply struct{ Error object }
	require.NoError(g.t, json.Unmarshal([]byte(g.body), &reply))
	require.ElementsMatch(g.t, []string{"message", "type", "param", "code"}, slices.Collect(maps.Keys(reply.Error)))
	require.Contains(g.t, fmt.Sprint(reply.Error), cause)
}

// chunks requires a stream that ended well.
func (g got) chunks() (chunks []got) {
	g.t.Helper()
	events, ok := strings.CutSuffix(g.body, "\n\ndata: [DONE]\n\n")
	require.True(g.t, ok, g.body)
	require.Equal(g.t, "text/event-stream", g.header.Get("Content-Type"))
	for event := range strings.SplitSeq(events, "\n\n") {
		chunks = append(chunks, got{t: g.t, status: g.status, body: strings.TrimPrefix(event, "data: ")})
	}
	return chunks
}

func with(base object, more ...object) object {
	base = maps.Clone(base)
	for _, m := range more {
		maps.Copy(base, m)
	}
	return base
}

// say makes messages of roles and contents in turn.
func say(words ...any) (messages []object) {
	for i := 0; i < len(words); i += 2 {
		messages = append(messages, object{"role": words[i], "content": words[i+1]})
	}
	return messages
}

func (r *rig) chat(more ...object) got {
	r.t.Helper()
	return r.do("POST", chatPath, with(object{"messages": say("user", "How many steps?"), "max_tokens": 6}, more...))
}

func (r *rig) complete(more ...object) got {
	r.t.Helper()
	return r.do("POST", completionPath, with(object{"prompt": "The tower", "max_tokens": 6}, more...))
}

func (r *rig) addTower() got {
	return r.do("POST", space+"/records", object{"documents": []any{object{"name": "tower.txt", "text": tower}}})
}

func divkv(fields object) object { return object{"divkv": fields} }

// endless asks for a completion that runs for thousands of steps.
func endless() object {
	return object{"prompt": "a", "max_tokens": 8000, "stream": true, "logit_bias": object{"70": 100}}
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, time.Millisecond)
}

func sampleText(t testing.TB) string {
	data, err := os.ReadFile("../../testdata/sample/lighthouse.txt")
	require.NoError(t, err)
	return string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
}
