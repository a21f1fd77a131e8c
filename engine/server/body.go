package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/divkv/divkv/internal/textfile"
)

// Decoding takes far more memory than the text of a small value, so their number is bounded too.
const (
	maxNesting    = 128
	maxContainers = 1 << 17
	maxValues     = 1 << 21
)

func (c *call) readBody() (err error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "body_too_large", "the request is over the server's limit of %d bytes", c.BodyBytes)
	if c.request.ContentLength > c.BodyBytes {
		return tooLarge
	}
	c.body, err = io.ReadAll(http.MaxBytesReader(c.out.ResponseWriter, c.request.Body, c.BodyBytes))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "timeout", "the request's body did not arrive in time")
	case err != nil:
		return invalid("", "the request's body could not be read: %v", err)
	}
	c.out.bodyRead()
	return nil
}

// checkShape bounds JSON before it is decoded.
func checkShape(text string) error {
	depth, containers, values := 0, 0, 0
	for i, quoted := 0, false; i < len(text); i++ {
		switch b := text[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			if depth, containers = depth+1, containers+1; depth > maxNesting {
				return invalid("", "the request nests more than %d deep", maxNesting)
			}
		case b == '}' || b == ']':
			depth--
		case b == ',':
			values++
		}
	}
	if containers > maxContainers || values > maxValues {
		return invalid("", "a request has at most %d objects and arrays, and %d values", maxContainers, maxValues)
	}
	return nil
}

// asksNothing reports whether a parameter of OpenAI's has a value that every reply honours.
func (*sampling) asksNothing(name, value string) bool {
	switch name {
	case "user", "metadata", "safety_identifier", "prompt_cache_key":
		return true // labels
	case "store":
		return value == "false"
	case "best_of":
		return value == "1"
	case "suffix":
		return value == `""`
	case "service_tier":
		return value == `"auto"` || value == `"default"`
	case "modalities":
		return strings.Join(strings.Fields(value), "") == `["text"]`
	}
	return false
}

// decode reads a request's JSON object, and refuses a field that to lacks.
func decode(body []byte, to any) error {
	text, err := textfile.Decode("the request", bytes.NewReader(body))
	if err != nil {
		return invalid("", "%v", err)
	}
	if err := checkShape(text); err != nil {
		return err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return explain(err)
	}
	kept := []byte{'{'}
	openAI, _ := to.(interface{ asksNothing(name, value string) bool })
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if value := string(fields[name]); value != "null" && (openAI == nil || !openAI.asksNothing(name, value)) {
			quoted, _ := json.Marshal(name) // a string always encodes
			kept = fmt.Appendf(kept, "%s:%s,", quoted, value)
		}
	}
	return explain(strictly(append(bytes.TrimSuffix(kept, []byte{','}), '}'), to))
}

func strictly(data []byte, to any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(to)
}

// explain says in JSON's terms what encoding/json says in Go's.
func explain(err error) error {
	if err == nil || errors.As(err, new(*apiError)) {
		return err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return refuse(http.StatusBadRequest, "invalid_json", "the request is not JSON: %v, at byte %d", err, syntax.Offset)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		if name == "" {
			return invalid("", "the request has %.40s where it needs %s", wrong.Value, kindOf(wrong.Type))
		}
		return invalid(name, "%s must be %s, not %.40s", name, kindOf(wrong.Type), wrong.Value)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		name, _ := strconv.Unquote(quoted)
		return unsupported(fmt.Sprintf("%.80s", name), "this server cannot honour %.80q here; /openapi.yaml lists what it takes", name)
	}
	return invalid("", "%.300v", err)
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String, reflect.Uint8: // the enums are written by name
		return "a string"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "an integer"
}
