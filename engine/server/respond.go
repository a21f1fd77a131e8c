package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// bodyPatience is how long a client may take to send a body, while it holds a place in the queue.
const bodyPatience = 2 * time.Minute

var errClientLeft = errors.New("the client left")

// responder writes one reply: whole, or as server-sent events.
type responder struct {
	http.ResponseWriter
	control *http.ResponseController
	mu      sync.Mutex // orders the events of several choices
	status  int        // 0 until something is sent
}

func newResponder(w http.ResponseWriter, deadline time.Time) *responder {
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	r := &responder{ResponseWriter: w, control: http.NewResponseController(w)}
	if sooner := time.Now().Add(bodyPatience); sooner.Before(deadline) {
		deadline = sooner
	}
	_ = r.control.SetReadDeadline(deadline) // deadlines fail only on a closed connection
	return r
}

// bodyRead lifts the deadline, which would otherwise end the read that notices a client leave.
func (r *responder) bodyRead() { _ = r.control.SetReadDeadline(time.Time{}) }

func (r *responder) write(data []byte) error {
	defer func() { _ = r.control.SetWriteDeadline(time.Time{}) }()
	for first := true; first || len(data) > 0; first = false {
		_ = r.control.SetWriteDeadline(time.Now().Add(patience))
		n, err := r.Write(data[:min(len(data), 1<<20)])
		if err != nil || r.control.Flush() != nil {
			return errClientLeft
		}
		data = data[n:]
	}
	return nil
}

func (r *responder) send(status int, mediaType string, data []byte) {
	r.Header().Set("Content-Type", mediaType)
	r.Header().Set("Content-Length", strconv.Itoa(len(data)))
	r.WriteHeader(status)
	if r.status = status; r.write(data) != nil {
		r.status = statusClientLeft
	}
}

func marshal(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return data.Bytes(), err
}

func (r *responder) json(status int, v any) {
	data, err := marshal(v)
	if err != nil {
		r.json(http.StatusInternalServerError, map[string]*apiError{"error": {Type: "server_error", Code: "internal_error", Message: err.Error()}})
		return
	}
	r.send(status, "application/json", data)
}

// event sends a chunk. The headers wait for the first, so that a request that fails early gets its status.
func (r *responder) event(v any) error {
	data, err := marshal(v)
	if err != nil {
		return internal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status == 0 {
		r.status = http.StatusOK
		r.Header().Set("Content-Type", "text/event-stream")
		r.Header().Set("X-Accel-Buffering", "no")
	}
	return r.write(fmt.Appendf(nil, "data: %s\n", data))
}

func (r *responder) done() error { return r.write([]byte("data: [DONE]\n\n")) }

// textWriter passes a generation's text on.
type textWriter func(string) error

func (f textWriter) Write(p []byte) (int, error) { return len(p), f(string(p)) }
