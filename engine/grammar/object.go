package grammar

import (
	"bytes"
	"encoding/json"
)

// An object is the node of JSON objects: its properties in order, then any others.
type object struct {
	properties []property
	index      map[string]int32 // by quoted name
	others     *union           // what the value of any other key must be
	open       bool             // whether other keys are written
	size       span             // limited only if there are no properties
	lastNeeded int32            // one past the last required property
}

type property struct {
	quoted   string
	value    *union
	required bool
}

// A key is one of the other keys of an object, kept so that none is written twice.
type key struct {
	quoted string
	before int32 // the same object's previous key in State.keys, plus one
}

func (o *object) step(f frame, b byte, s *State) (frame, bool) {
	switch p := f.phase; {
	case p == inString:
		return o.stepKey(f, b, s)
	case p == start && b == '{':
		f.phase = opened
	case (p == opened || p == afterValue) && b == '}' && f.at >= o.lastNeeded && f.count >= o.size.min:
		f.phase = closed
	case p == afterValue && b == ',' && o.mayAdd(f, nil, s.room()):
		f.phase = afterComma
	case p == afterComma && b == ' ':
		f.phase = afterCommaSpace
	case (p == opened || p == afterComma || p == afterCommaSpace) && b == '"' && o.mayAdd(f, nil, s.room()):
		f.phase, f.end = inString, int32(len(s.text)-1)
	case p == afterKey && b == ':':
		f.phase = afterColon
	case p == afterColon && b == ' ':
		f.phase = afterColonSpace
	default:
		return f, false
	}
	return f, true
}

func (o *object) stepKey(f frame, b byte, s *State) (frame, bool) {
	written, room := s.text[f.end:], s.room()
	if b != '"' || f.char.form != between {
		var ok bool
		f.char, _, ok = f.char.step(b)
		return f, ok && o.mayAdd(f, written, room)
	}
	f.phase = afterKey
	if !o.mayAddOther(f, room) {
		f.value = o.next(f, written, room)
		f.at = f.value + 1
		return f, f.value >= 0
	}
	// A key that is refused here is no dead end: it can go on and become another.
	written = respell(written)
	if i, ok := o.index[string(written)]; ok {
		f.value = o.next(f, written, room)
		f.at = i + 1
		return f, f.value == i
	}
	for k := f.seen; k > 0; k = s.keys[k-1].before {
		if s.keys[k-1].quoted == string(written) {
			return f, false
		}
	}
	s.keys = append(s.keys, key{string(written), f.seen})
	f.seen, f.value, f.at = int32(len(s.keys)), -1, int32(len(o.properties))
	return f, true
}

// respell gives a valid JSON string the spelling that quote would.
func respell(written []byte) []byte {
	var name string
	if bytes.IndexByte(written, '\\') < 0 || json.Unmarshal(written, &name) != nil {
		return written
	}
	return []byte(quote(name))
}

// mayAdd reports whether a key that starts with prefix may come next.
func (o *object) mayAdd(f frame, prefix []byte, room int) bool {
	return o.mayAddOther(f, room) || o.next(f, prefix, room) >= 0
}

func (o *object) mayAddOther(f frame, room int) bool {
	return o.open && f.at >= o.lastNeeded && f.count < o.size.max && o.others.need <= room
}

// next returns the first property that may come next and starts with prefix, or -1.
func (o *object) next(f frame, prefix []byte, room int) int32 {
	for i := f.at; int(i) < len(o.properties); i++ {
		p := &o.properties[i]
		if len(p.quoted) >= len(prefix) && p.quoted[:len(prefix)] == string(prefix) && p.value.need <= room {
			return i
		}
		if p.required {
			break
		}
	}
	return -1
}

func (o *object) inner(f frame, _ int) *union {
	switch {
	case f.phase != afterColon && f.phase != afterColonSpace:
		return nil
	case f.value < 0:
		return o.others
	}
	return o.properties[f.value].value
}

func (o *object) complete(f frame) bool { return f.phase == closed }

func (o *object) need() int {
	if o.size.empty() {
		return never
	}
	need := 0
	if o.size.min > 0 {
		need = o.others.need
	}
	for _, p := range o.properties[:o.lastNeeded] {
		if p.required {
			need = max(need, p.value.need)
		}
	}
	return 1 + need
}
