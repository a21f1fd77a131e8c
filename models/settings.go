package models

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// object is a JSON object, or a GGUF file's metadata.
type object = map[string]any

// settings is the part of config.json, or of a GGUF header, that describes the network. It keeps
// the first thing that was wrong or refused, so a family checks no errors. A null counts as absent.
type settings struct {
	values object
	prefix string // of every key, for messages
	read   map[string]bool
	err    *error // shared with the objects inside it
}

func newSettings(values object, prefix string) *settings {
	return &settings{values: values, prefix: prefix, read: map[string]bool{}, err: new(error)}
}

func (s *settings) fail(err error) {
	if *s.err == nil {
		*s.err = err
	}
}

func (s *settings) failed() bool { return *s.err != nil }

func (s *settings) refuse(format string, args ...any) { s.fail(unsupported(format, args...)) }

// assume gives values to the keys that the file leaves out. One that it sets to null stays so.
func (s *settings) assume(defaults object) {
	for key, value := range defaults {
		if _, ok := s.values[key]; !ok {
			s.values[key] = value
		}
	}
}

func (s *settings) value(key string) any {
	s.read[key] = true
	return s.values[key]
}

// as returns a key's value, or an element of it, as a T.
func as[T any](s *settings, key string, value any, absent T, wanted string) T {
	switch v := value.(type) {
	case nil:
		return absent
	case int:
		value = float64(v)
	case int32:
		value = float64(v)
	case int64:
		value = float64(v)
	}
	typed, ok := value.(T)
	if !ok {
		s.fail(fmt.Errorf("%s must be %s; correct it or download the model again", s.prefix+key, wanted))
		return absent
	}
	return typed
}

func (s *settings) number(key string, absent float64) float64 {
	return as(s, key, s.value(key), absent, "a number")
}

func (s *settings) flag(key string, absent bool) bool {
	return as(s, key, s.value(key), absent, "true or false")
}

func (s *settings) text(key, absent string) string {
	return as(s, key, s.value(key), absent, "a string")
}

func (s *settings) object(key string) *settings {
	return &settings{as(s, key, s.value(key), object{}, "an object"), s.prefix + key + ".", map[string]bool{}, s.err}
}

// size returns a whole number, or 0. GGUF may give it once for each layer.
func (s *settings) size(key string) int {
	value := s.value(key)
	if each, ok := value.([]int32); ok && len(each) > 0 {
		if value = each[0]; slices.Min(each) != slices.Max(each) {
			s.refuse("%s that differs from layer to layer", s.prefix+key)
		}
	}
	const wanted = "a whole number"
	n := as(s, key, value, 0.0, wanted)
	if n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return as(s, key, n, 0, wanted)
	}
	return int(n)
}

// factor returns a number that values are multiplied or divided by.
func (s *settings) factor(key string, absent float64) float32 {
	n := s.number(key, absent)
	if !(n >= 1e-9 && n <= 1e9) {
		s.fail(fmt.Errorf("%s is %g, and must be from 1e-9 to 1e9", s.prefix+key, n))
	}
	return float32(n)
}

// list returns the elements of an array.
func list[T any](s *settings, key, wanted string) (elements []T) {
	if typed, ok := s.value(key).([]T); ok {
		return typed
	}
	var zero T
	for _, element := range as(s, key, s.value(key), []any(nil), wanted) {
		elements = append(elements, as(s, key, element, zero, wanted))
	}
	return elements
}

func (s *settings) numbers(key string) []float64 { return list[float64](s, key, "a list of numbers") }
func (s *settings) flags(key string) []bool      { return list[bool](s, key, "a list of true and false") }
func (s *settings) texts(key string) []string    { return list[string](s, key, "a list of strings") }

// ignore marks the keys that start so as having no bearing on the result.
func (s *settings) ignore(starts ...string) {
	for key := range s.values {
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(key, start) }) {
			s.read[key] = true
		}
	}
}

// forbid refuses those of the keys that turn something on.
func (s *settings) forbid(keys ...string) {
	for _, key := range keys {
		switch value := s.values[key]; value {
		case nil, false, 0.0, int64(0):
		default:
			if inner, ok := value.(object); !ok || len(inner) > 0 {
				s.refuse("the setting %.80q", s.prefix+key)
			}
		}
	}
}

// forbidUnread forbids every key that has been neither read nor ignored.
func (s *settings) forbidUnread() {
	s.forbid(slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(key string) bool { return s.read[key] })...)
}
