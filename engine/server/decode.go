package server

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// Decoding takes far more memory than the text of a small value, so their number is bounded too.
const (
	maxNesting    = 128
	maxContainers = 1 << 17
	maxValues     = 1 << 21
	// maxItems bounds the messages, the documents, and every other array of objects.
	maxItems = 4096
)

// raw is JSON that is still a part of its request's body, and not a copy.
type raw []byte

func (r *raw) UnmarshalJSON(data []byte) error {
	*r = data
	return nil
}

// isEmpty reports whether the value is null, or an object or array with nothing in it.
func (r raw) isEmpty() bool {
	return string(r) == "null" || (r[0] == '{' || r[0] == '[') && len(bytes.TrimSpace(r[1:len(r)-1])) == 0
}

// open is an object that takes more names than its struct has fields.
type open interface {
	take(name string, value raw) bool
}

// decode reads a request's JSON object. At any depth, a field that is null is as good as absent, and one
// that is unknown is refused unless it is empty or its object takes it.
func decode(body []byte, to any) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(body) {
		return invalid("", "the request is not UTF-8")
	}
	if err := checkShape(body); err != nil {
		return err
	}
	return decodeValue("", body, reflect.ValueOf(to).Elem())
}

// checkShape bounds JSON before it is decoded.
func checkShape(text []byte) error {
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

// decodeInto is for an UnmarshalJSON that has found which form its value has.
func decodeInto(name string, data raw, to any) error {
	return decodeValue(name, data, reflect.ValueOf(to).Elem())
}

func decodeValue(name string, data raw, to reflect.Value) error {
	target := to.Addr().Interface()
	switch target.(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return explain(name, json.Unmarshal(data, target))
	}
	switch {
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return decodeValue(name, data, to.Elem())
	case to.Kind() == reflect.Struct:
		return decodeObject(name, data, to)
	case to.Kind() == reflect.Slice && to.Type().Elem().Kind() == reflect.Struct:
		return decodeArray(name, data, to)
	}
	return explain(name, json.Unmarshal(data, target))
}

func decodeArray(name string, data raw, to reflect.Value) error {
	var items []raw
	if err := json.Unmarshal(data, &items); err != nil {
		return explain(name, err)
	}
	if len(items) > maxItems {
		return invalid(name, "%s has at most %d items, not %d", name, maxItems, len(items))
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decodeValue(name, item, to.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeObject(name string, data raw, to reflect.Value) error {
	var members map[string]raw
	if err := json.Unmarshal(data, &members); err != nil {
		return explain(name, err)
	}
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(to.Type()) {
		if tag, _, _ := strings.Cut(f.Tag.Get("json"), ","); tag != "" {
			fields[tag] = f.Index
		}
	}
	more, _ := to.Addr().Interface().(open)
	for _, member := range slices.Sorted(maps.Keys(members)) {
		switch value := members[member]; {
		case string(value) == "null":
		case fields[member] != nil:
			if err := decodeValue(member, value, to.FieldByIndex(fields[member])); err != nil {
				return err
			}
		case more != nil && more.take(member, value), value.isEmpty():
		default:
			return unsupported(fmt.Sprintf("%.80s", member),
				"this server cannot honour %.80q here; /openapi.yaml lists what it takes", member)
		}
	}
	return nil
}

// explain says in JSON's terms what encoding/json says in Go's.
func explain(name string, err error) error {
	if err == nil || errors.As(err, new(*apiError)) {
		return err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return refuse(http.StatusBadRequest, "invalid_json", "the request is not JSON: %v, at byte %d", err, syntax.Offset)
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return invalid(name, "%.300v", err)
	case name == "":
		return invalid("", "the request has %.40s where it needs %s", wrong.Value, kindOf(wrong.Type))
	}
	return invalid(name, "%s must be %s, not %.40s", name, kindOf(wrong.Type), wrong.Value)
}

func kindOf(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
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
