package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/divkv/divkv/engine"
)

// statusClientLeft is nginx's code for a request whose client did not wait. It is counted, not seen.
const statusClientLeft = 499

// apiError is an error in OpenAI's shape.
type apiError struct {
	status  int
	cause   error   // for the log alone
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func (e *apiError) Error() string { return e.Message }

func refuse(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *apiError) about(param string) *apiError {
	if param != "" {
		e.Param = &param
	}
	return e
}

func invalid(param, format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid_value", format, args...).about(param)
}

func unsupported(param, format string, args ...any) error {
	return refuse(http.StatusBadRequest, "unsupported_parameter", format, args...).about(param)
}

func tooLong(format string, args ...any) *apiError {
	return refuse(http.StatusBadRequest, "context_length_exceeded", format, args...)
}

// internal hides a cause from the client, since it may name the server's files.
func internal(cause error) *apiError {
	return &apiError{status: http.StatusInternalServerError, cause: cause, Code: "internal_error", Message: "the server failed; its log has the cause"}
}

// contain makes an error of a panic, which net/http does only on a handler's own goroutine.
func contain(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = internal(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
		}
	}()
	return work()
}

// inAPITerms rewrites the engine's advice, which names flags.
func inAPITerms(message string) string {
	return strings.NewReplacer("lower -n", "lower max_tokens", "--l1", "divkv.l1", "--l2", "divkv.l2", "--mode tiered", "divkv.mode tiered",
		"--quota", "divkv.quota", "Options.L1", "the server's --l1-pool", "Options.L2", "the server's --l2-pool").Replace(message)
}

// classify takes an error for the request's fault unless it is known to be the server's.
func classify(ctx context.Context, err error) *apiError {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	message := inAPITerms(err.Error())
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, errClientLeft):
		return refuse(statusClientLeft, "client_left", "the client left")
	case errors.Is(err, engine.ErrNoRecord):
		return refuse(http.StatusNotFound, "record_not_found", "%s", message)
	case errors.Is(err, engine.ErrRefused):
		return refuse(http.StatusBadRequest, "refused_by_triage", "%s", message)
	case errors.Is(err, engine.ErrBusy):
		return refuse(http.StatusConflict, "workspace_busy", "another process has the workspace open")
	case errors.Is(err, engine.ErrFault), errors.As(err, new(*fs.PathError)), errors.As(err, new(*sqlite3.Error)):
		return internal(err)
	case strings.Contains(message, "model's window"), strings.Contains(message, "L1 holds"):
		return tooLong("%s", message)
	}
	return refuse(http.StatusBadRequest, "invalid_value", "%s", message)
}

func (c *call) fail(err error) {
	e := *classify(c.ctx, err)
	if e.cause != nil {
		c.Log.Error("request failed", "cause", e.cause)
	}
	switch e.Type = "invalid_request_error"; {
	case e.status == http.StatusTooManyRequests:
		e.Type = "rate_limit_error"
	case e.status >= http.StatusInternalServerError:
		e.Type = "server_error"
	}
	reply := map[string]*apiError{"error": &e}
	if c.out.status == 0 {
		c.out.json(e.status, reply)
		return
	}
	_ = c.out.event(reply) // the client may be gone
	c.out.status = e.status
}
