package grammar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxSchemaBytes   = 1 << 20
	maxSchemaNesting = 128
	maxNumberBytes   = 64
)

// kinds is a set of JSON types.
type kinds uint8

const (
	nulls kinds = 1 << iota
	booleans
	integers
	fractions
	texts
	arrays
	objects

	numbers  = integers | fractions
	allKinds = objects<<1 - 1
)

// A value is JSON that keeps the order of its keys and the digits of its numbers.
type value struct {
	kind    kinds
	text    string // a string's content, or another scalar as it is written
	number  *big.Rat
	items   []*value // of an array, or an object's members
	members map[string]*value
	parent  *value
	name    string // its key or index in parent
}

func parse(data []byte) (*value, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("it has %d bytes and the limit is %d", len(data), maxSchemaBytes)
	}
	if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8")
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root := new(value)
	return root, root.read(decoder, 1)
}

func (v *value) read(decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	switch token := token.(type) {
	case nil:
		v.kind, v.text = nulls, "null"
	case bool:
		v.kind, v.text = booleans, strconv.FormatBool(token)
	case string:
		v.kind, v.text = texts, token
	case json.Number:
		return v.setNumber(token.String())
	case json.Delim:
		if depth > maxSchemaNesting {
			return fmt.Errorf("it nests more than %d deep", maxSchemaNesting)
		}
		if v.kind = arrays; token == '{' {
			v.kind, v.members = objects, map[string]*value{}
		}
		return v.readItems(decoder, depth)
	}
	return nil
}

func (v *value) setNumber(text string) error {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > maxNumberBytes || len(strings.TrimLeft(exponent, "+-0")) > 3 {
		return v.errorf("has more than %d characters, or an exponent past 999", maxNumberBytes)
	}
	v.kind, v.text = fractions, text
	if v.number, _ = new(big.Rat).SetString(text); v.number.IsInt() {
		v.kind = integers
	}
	return nil
}

func (v *value) readItems(decoder *json.Decoder, depth int) error {
	for decoder.More() {
		item := &value{parent: v, name: strconv.Itoa(len(v.items))}
		if v.kind == objects {
			name, err := decoder.Token()
			if err != nil {
				return err
			}
			if item.name = name.(string); v.members[item.name] != nil {
				return item.errorf("is given twice")
			}
			v.members[item.name] = item
		}
		v.items = append(v.items, item)
		if err := item.read(decoder, depth+1); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// identity is the same for values that JSON Schema counts as equal.
func (v *value) identity() string {
	switch v.kind {
	case integers, fractions:
		return v.number.RatString()
	case arrays, objects:
		parts := make([]string, len(v.items))
		for i, item := range v.items {
			parts[i] = quote(item.name) + ":" + item.identity()
		}
		slices.Sort(parts)
		return fmt.Sprint(v.kind, parts)
	}
	return v.spelling()
}

// spelling is how a scalar is written in the output.
func (v *value) spelling() string {
	if v.kind == texts {
		return quote(v.text)
	}
	return v.text
}

// find follows a reference such as #/$defs/Name from v, and returns nil if it leads nowhere.
func (v *value) find(reference string) *value {
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil
	}
	for _, step := range steps[1:] {
		if i, err := strconv.Atoi(step); v.kind == arrays && err == nil && i >= 0 && i < len(v.items) {
			v = v.items[i]
		} else if v = v.members[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]; v == nil {
			return nil
		}
	}
	return v
}

// errorf returns an error that starts with v's name and place.
func (v *value) errorf(format string, args ...any) error {
	problem := fmt.Errorf(format, args...)
	if v.parent == nil {
		return fmt.Errorf("it %w", problem)
	}
	place := ""
	for up := v.parent; up.parent != nil; up = up.parent {
		place = fmt.Sprintf("/%.64s%s", up.name, place)
	}
	return fmt.Errorf("%.64q at %q %w", v.name, "#"+place, problem)
}
