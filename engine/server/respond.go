package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/divkv/divkv/internal/plain"
)

// bodyPatience is how long a client may take to send a body, while it holds a place in the queue.
const bodyPatience = 2 * time.Minute

var errClientLeft = errors.New("the client left")

// response is a whole reply.
type response struct {
	status    int
	mediaType string
	data      []byte
	header    http.Header
}

func marshal(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, internal(err)
	}
	return plain.JSON(data.Bytes()), nil
}

func inJSON(status int, v any) (response, error) {
	data, err := marshal(v)
	return response{status: status, mediaType: "application/json", data: data}, err
}

// responder writes to one client, which has only so long to read.
type responder struct {
	writer  http.ResponseWriter
	control *http.ResponseController
}

func newResponder(w http.ResponseWriter, deadline time.Time) *responder {
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	r := &responder{writer: w, control: http.NewResponseController(w)}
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
		n, err := r.writer.Write(data[:min(len(data), 1<<20)])
		if err != nil || r.control.Flush() != nil {
			return errClientLeft
		}
		data = data[n:]
	}
	return nil
}

// send returns the status to count.
func (r *responder) send(reply response) int {
	h := r.writer.Header()
	maps.Copy(h, reply.header)
	h.Set("Content-Type", reply.mediaType)
	h.Set("Content-Length", strconv.Itoa(len(reply.data)))
	r.writer.WriteHeader(reply.status)
	if r.write(reply.data) != nil {
		return statusClientLeft
	}
	return reply.status
}
