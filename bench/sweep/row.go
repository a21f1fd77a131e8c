package sweep

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Row is a list of named values, in order. It holds each as JSON, so a row that is read back from a
// journal equals the row that was written. A Row is never changed in place; its zero value is empty.
type Row struct{ fields []field }

type field struct {
	name  string
	value json.RawMessage
}

// Fields makes a row from names and values in turn, as With takes them.
func Fields(pairs ...any) Row { return Row{}.With(pairs...) }

// With returns the row with more names and values, given in turn. A name that it has keeps its place.
// A value is whatever encoding/json takes, and NaN is null. An Interval gives NAME, NAME_low and
// NAME_high. With panics on anything else, which is a mistake in the program.
func (r Row) With(pairs ...any) Row {
	if len(pairs)%2 != 0 {
		panic("sweep: a field has a name and no value")
	}
	r.fields = slices.Clone(r.fields)
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0].(string)
		if i, ok := pair[1].(Interval); ok {
			r = r.With(name, i.Value, name+lowSuffix, i.Low, name+highSuffix, i.High)
			continue
		}
		if x, ok := pair[1].(float64); ok && (math.IsNaN(x) || math.IsInf(x, 0)) {
			pair = []any{name, nil}
		}
		value, err := marshal(pair[1])
		if err != nil {
			panic(fmt.Sprintf("sweep: field %s: %v", name, err))
		}
		r.set(field{name, value})
	}
	return r
}

// Join returns the row with the fields of another.
func (r Row) Join(other Row) Row {
	r.fields = slices.Clone(r.fields)
	for _, f := range other.fields {
		r.set(f)
	}
	return r
}

// Without returns the row less some fields.
func (r Row) Without(names ...string) Row {
	return Row{slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool { return slices.Contains(names, f.name) })}
}

func (r *Row) set(f field) {
	if i := r.index(f.name); i >= 0 {
		r.fields[i] = f
	} else {
		r.fields = append(r.fields, f)
	}
}

func (r Row) index(name string) int {
	return slices.IndexFunc(r.fields, func(f field) bool { return f.name == name })
}

func (r Row) raw(name string) string {
	if i := r.index(name); i >= 0 {
		return string(r.fields[i].value)
	}
	return "null"
}

// Names returns the names of the fields.
func (r Row) Names() []string {
	names := make([]string, len(r.fields))
	for i, f := range r.fields {
		names[i] = f.name
	}
	return names
}

// Float returns a number, 1 for true, 0 for false, and NaN for anything else.
func (r Row) Float(name string) float64 {
	switch raw := r.raw(name); raw {
	case "true":
		return 1
	case "false":
		return 0
	default:
		if x, err := strconv.ParseFloat(raw, 64); err == nil {
			return x
		}
	}
	return math.NaN()
}

// Int returns a number's whole part, or 0.
func (r Row) Int(name string) int {
	if x := r.Float(name); !math.IsNaN(x) {
		return int(x)
	}
	return 0
}

// Text returns a string, the JSON of any other value, or "" if the field is missing or null.
func (r Row) Text(name string) string {
	var s string
	if err := r.Decode(name, &s); err != nil {
		return r.raw(name)
	}
	return s
}

// Decode reads a field as encoding/json does. A missing field is null.
func (r Row) Decode(name string, into any) error { return json.Unmarshal([]byte(r.raw(name)), into) }

func (r Row) isNumber(name string) bool {
	first := r.raw(name)[0]
	return first == '-' || '0' <= first && first <= '9'
}

// String returns the row's JSON.
func (r Row) String() string {
	text := []byte{'{'}
	for i, f := range r.fields {
		if i > 0 {
			text = append(text, ',')
		}
		name, _ := marshal(f.name) // every string has a JSON form
		text = append(append(append(text, name...), ':'), f.value...)
	}
	return string(text) + "}"
}

// MarshalJSON writes an object, with the fields in order.
func (r Row) MarshalJSON() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalJSON reads an object, and keeps the order of its fields.
func (r *Row) UnmarshalJSON(data []byte) error {
	*r = Row{}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	decoder := json.NewDecoder(&compact)
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return errors.New("a row is a JSON object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		f := field{name: name.(string)}
		if err := decoder.Decode(&f.value); err != nil {
			return err
		}
		r.set(f)
	}
	return nil
}

func marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(text.Bytes()), err
}

// Axis is a setting, and the values that a sweep gives it.
type Axis struct{ rows []Row }

// Over makes an axis. A value that is listed twice counts once.
func Over[T any](name string, values ...T) Axis {
	var axis Axis
	seen := map[string]bool{}
	for _, value := range values {
		if row := Fields(name, value); !seen[row.String()] {
			seen[row.String()], axis.rows = true, append(axis.rows, row)
		}
	}
	return axis
}

var errTooMany = fmt.Errorf("the lists make more than %d combinations; shorten them", maxPoints)

// Grid returns every combination of the axes' values. The last axis changes fastest. It refuses more
// than 100,000.
func Grid(axes ...Axis) ([]Row, error) {
	rows := []Row{{}}
	for _, axis := range axes {
		if len(rows)*len(axis.rows) > maxPoints {
			return nil, errTooMany
		}
		var next []Row
		for _, row := range rows {
			for _, value := range axis.rows {
				next = append(next, row.Join(value))
			}
		}
		rows = next
	}
	return rows, nil
}
