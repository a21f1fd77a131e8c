package server

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

//go:embed openapi.yaml inspector
var files embed.FS

// access is what a route asks of a request.
type access int

const (
	public access = iota
	keyed
	queued   // a key, a place in the queue, and no parameters
	withBody // as queued, but the route reads a body
)

type route struct {
	pattern string
	access  access
	// handle returns the reply to send as JSON, or nil if it has sent its own.
	handle func(*call) (any, error)
}

func routes() []route {
	const workspace = "/v1/workspaces/{workspace}"
	const record = workspace + "/records/{record}"
	return []route{
		{"GET /{$}", public, file("inspector/index.html", "text/html")},
		{"GET /inspector.js", public, file("inspector/inspector.js", "text/javascript")},
		{"GET /inspector.css", public, file("inspector/inspector.css", "text/css")},
		{"GET /openapi.yaml", public, file("openapi.yaml", "application/yaml")},
		{"GET /health", public, (*call).health},
		{"GET /metrics", keyed, (*call).writeMetrics},
		{"GET /v1/models", keyed, (*call).listModels},
		{"GET /v1/models/{model...}", keyed, (*call).getModel},
		{"POST /v1/completions", withBody, (*call).complete},
		{"POST /v1/chat/completions", withBody, (*call).chat},

		{"GET /v1/workspaces", keyed, (*call).listWorkspaces},
		{"PUT " + workspace, queued, onWorkspace(creating, showWorkspace)},
		{"GET " + workspace, queued, onWorkspace(reading, showWorkspace)},
		{"DELETE " + workspace, queued, onWorkspace(changing, deleteWorkspace)},
		{"GET " + workspace + "/log", queued, onWorkspace(reading, showLog)},
		{"POST " + workspace + "/records", withBody, onWorkspace(creating, addRecords)},
		{"POST " + workspace + "/encode", withBody, onWorkspace(reading, encodeWorkspace)},
		{"GET " + record, queued, onRecord(reading, showRecord)},
		{"PUT " + record, withBody, onRecord(changing, editRecord)},
		{"DELETE " + record, queued, onRecord(changing, revokeRecord)},
		{"GET " + record + "/descendants", queued, onRecord(reading, showDescendants)},
		{"POST " + record + "/pin", queued, onRecord(changing, pinRecord)},
		{"POST " + record + "/move", withBody, onRecord(changing, moveRecord)},
		{"GET " + workspace + "/export", queued, onWorkspace(reading, exportWorkspace)},
		{"POST " + workspace + "/import", withBody, onWorkspace(creating, importWorkspace)},
		{"POST " + workspace + "/push", queued, onWorkspace(changing, pushWorkspace)},
		{"POST " + workspace + "/pull", queued, onWorkspace(creating, pullWorkspace)},
		{"DELETE /v1/exports/{workspace}", queued, (*call).deleteExport},
	}
}

// call is one request on its way through the server.
type call struct {
	*server
	ctx     context.Context
	request *http.Request
	out     *responder
	tenant  string
	body    []byte
}

func (s *server) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, r := range routes() {
		mux.Handle(r.pattern, s.routed(r))
		method, path, _ := strings.Cut(r.pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.routed(route{"other", public, func(c *call) (any, error) {
			c.out.Header().Set("Allow", strings.Join(allowed, ", "))
			return nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", strings.Join(allowed, " or "))
		}}))
	}
	mux.Handle("/", s.routed(route{"other", public, func(*call) (any, error) {
		return nil, refuse(http.StatusNotFound, "unknown_url", "there is no such route; /openapi.yaml lists them")
	}}))
	return mux
}

func (s *server) routed(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if !s.busy.TryRLock() {
			panic(http.ErrAbortHandler) // shutdown has closed the connection
		}
		defer s.busy.RUnlock()
		started := time.Now()
		ctx, cancel := context.WithTimeoutCause(request.Context(), s.Timeout,
			refuse(http.StatusGatewayTimeout, "timeout", "the request took more than the server's limit of %s", s.Timeout))
		defer cancel()
		c := &call{server: s, ctx: ctx, request: request, out: newResponder(w, started.Add(s.Timeout))}
		reply, err := c.run(r)
		if err != nil {
			c.fail(err)
		} else if reply != nil {
			c.out.json(http.StatusOK, reply)
		}
		s.metrics.request(c.tenant, r.pattern, c.out.status, time.Since(started))
		if r.access >= queued || err != nil {
			s.Log.Info("request", "route", r.pattern, "status", c.out.status, "ms", time.Since(started).Milliseconds())
		}
	}
}

func (c *call) run(r route) (_ any, err error) {
	if err := c.guard.checkOrigin(c.request); err != nil {
		return nil, err
	}
	if r.access >= keyed {
		if c.tenant, err = c.guard.tenant(c.request); err != nil {
			c.out.Header().Set("WWW-Authenticate", "Bearer")
			return nil, err
		}
	}
	if r.access >= queued {
		if c.request.URL.RawQuery != "" {
			return nil, invalid("", "this route takes no query parameters")
		}
		leave, ok := c.queue.join()
		if !ok {
			c.out.Header().Set("Retry-After", strconv.Itoa(c.queue.retryAfter()))
			return nil, refuse(http.StatusTooManyRequests, "queue_full", "the queue is full: %d requests are running or waiting", c.Batch+c.Queue)
		}
		defer leave()
		if err := c.readBody(); err != nil {
			return nil, err
		}
		if r.access == queued && len(c.body) > 0 {
			if err := decode(c.body, &struct{}{}); err != nil {
				return nil, err
			}
		}
	}
	return r.handle(c)
}

func file(name, mediaType string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		data, err := fs.ReadFile(files, name)
		if err == nil {
			c.out.send(http.StatusOK, mediaType+"; charset=utf-8", data)
		}
		return nil, err
	}
}

func (c *call) health() (any, error) {
	if c.engine.Pools() == nil {
		return nil, refuse(http.StatusServiceUnavailable, "engine_closed", "the engine is closed")
	}
	return map[string]string{"status": "ok"}, nil
}

type list[T any] struct {
	Object string `json:"object"`
	Data   []T    `json:"data"`
}

func listOf[T any](data []T) list[T] { return list[T]{"list", orEmpty(data)} }

// orEmpty keeps an empty list from being null in JSON.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

type modelJSON struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
	Window  int    `json:"max_model_len"`
	Backend string `json:"backend"`
	Random  bool   `json:"random_weights,omitempty"`
}

func (s *server) model() modelJSON {
	return modelJSON{s.Name, "model", s.started.Unix(), "divkv", s.info.Config.Window, s.info.Backend.Name, s.info.Random}
}

func (c *call) listModels() (any, error) { return listOf([]modelJSON{c.model()}), nil }

func (c *call) getModel() (any, error) { return c.model(), c.checkModel(c.request.PathValue("model")) }

func (s *server) checkModel(name string) error {
	if name == "" || name == "divkv" || name == s.Name || name == path.Base(s.Name) {
		return nil
	}
	return refuse(http.StatusNotFound, "model_not_found", "this server has the model %q, also called \"divkv\", and not %.80q", s.Name, name).about("model")
}
