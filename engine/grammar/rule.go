package grammar

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

// maxCount is the greatest length. A greater maximum means the same as this one.
const maxCount = math.MaxInt32 - 1

var anyCount = span{0, maxCount}

// A rule is one schema object, with its keywords checked.
type rule struct {
	id     int
	source *value
	own    bool // whether it has constraints apart from all and choices

	all     []*rule // $ref and allOf
	choices []*choice

	kinds   kinds
	enums   [][]*value // enum and const
	limits  limits
	length  span
	matches []*value // pattern and format

	count  span
	prefix []*rule
	items  *rule

	size       span
	names      []string
	properties map[string]*rule // nil without the keyword
	required   []string
	others     *rule
}

// A choice is an anyOf or a oneOf.
type choice struct {
	source   *value
	branches []*rule
}

var kindsByName = map[string]kinds{
	"null": nulls, "boolean": booleans, "integer": integers, "number": numbers,
	"string": texts, "array": arrays, "object": objects,
}

// annotations constrain nothing. A definition is read when it is referred to.
var annotations = []string{
	"title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly",
	"$schema", "$comment", "$defs", "definitions",
}

// A reader turns the objects of a schema into rules.
type reader struct {
	effort *effort
	root   *value

	rules              []*rule
	ruleOf, constantOf map[*value]*rule
}

func (rd *reader) newRule(source *value) *rule {
	rd.effort.spend(ruleCost)
	r := &rule{id: len(rd.rules), source: source, kinds: allKinds, length: anyCount, count: anyCount, size: anyCount}
	rd.rules = append(rd.rules, r)
	return r
}

func (rd *reader) rule(v *value) *rule {
	if r := rd.ruleOf[v]; r != nil {
		return r
	}
	r := rd.newRule(v)
	rd.ruleOf[v] = r
	switch {
	case rd.effort.err != nil:
	case v.kind == objects:
		for _, keyword := range v.items {
			rd.read(r, keyword)
		}
		if nullable := v.members["nullable"]; nullable != nil && nullable.text == "true" {
			r.kinds |= nulls
		}
	case v.kind != booleans:
		rd.effort.refuse(v.name, v.errorf("must be an object, true or false"))
	case v.text == "false":
		r.own, r.kinds = true, 0
	}
	return r
}

// read adds a keyword to a rule. Unless the effort is exact, one that fails leaves the rule as it was.
func (rd *reader) read(r *rule, k *value) {
	switch {
	case rd.effort.err != nil, slices.Contains(annotations, k.name), strings.HasPrefix(k.name, "x-"):
		return
	case rd.effort.rigour == outline && !slices.Contains(outlineKeywords, k.name):
		rd.effort.unenforced[k.name] = true
		return
	}
	before := *r
	if !rd.combine(r, k) {
		r.own = true
		rd.constrain(r, k)
	}
	if rd.effort.err != nil && rd.effort.rigour != exact && rd.effort.work <= maxWork {
		*r, rd.effort.err, rd.effort.unenforced[k.name] = before, nil, true
	}
}

// combine reads a keyword that brings in other rules, and reports whether k is one.
func (rd *reader) combine(r *rule, k *value) bool {
	switch k.name {
	case "$ref":
		if target := rd.root.find(k.text); target != nil {
			r.all = append(r.all, rd.rule(target))
		} else {
			rd.effort.fail(k.errorf("leads to nothing in this schema: %.80q; write it as #/$defs/NAME", k.text))
		}
	case "allOf":
		r.all = append(r.all, rd.ruleList(k)...)
	case "anyOf", "oneOf":
		r.choices = append(r.choices, &choice{k, rd.ruleList(k)})
	case "$id":
		return r.source == rd.root // lower down, it would change what references mean
	default:
		return false
	}
	return true
}

func (rd *reader) constrain(r *rule, k *value) {
	switch k.name {
	case "type":
		r.kinds = rd.kinds(k)
	case "enum":
		rd.expect(k, arrays, "an array")
		r.enums = append(r.enums, k.items)
	case "const":
		r.enums = append(r.enums, []*value{k})
	case "minimum", "exclusiveMinimum":
		r.limits.lower = tighter(r.limits.lower, rd.bound(k), 1)
	case "maximum", "exclusiveMaximum":
		r.limits.upper = tighter(r.limits.upper, rd.bound(k), -1)
	case "multipleOf":
		if k.kind != integers || k.number.Sign() <= 0 || !k.number.Num().IsUint64() {
			rd.effort.fail(k.errorf("is supported only as a positive 64-bit integer"))
			return
		}
		r.limits.multiple = k.number.Num().Uint64()
	case "minLength":
		r.length.min = rd.count(k)
	case "maxLength":
		r.length.max = rd.count(k)
	case "pattern":
		rd.expect(k, texts, "a string")
		r.matches = append(r.matches, k)
	case "format":
		rd.format(r, k)
	case "nullable": // OpenAPI's, under which null is valid where JSON Schema says that it is not
		if rd.effort.rigour == exact {
			rd.effort.fail(k.errorf(`is not a keyword of JSON Schema; add "null" to the type`))
		}
	case "minItems":
		r.count.min = rd.count(k)
	case "maxItems":
		r.count.max = rd.count(k)
	case "prefixItems":
		r.prefix = rd.ruleList(k)
	case "items":
		r.items = rd.rule(k)
	case "uniqueItems":
		if k.kind != booleans || k.text != "false" {
			rd.effort.fail(k.errorf("is supported only as false"))
		}
	case "minProperties":
		r.size.min = rd.count(k)
	case "maxProperties":
		r.size.max = rd.count(k)
	case "properties":
		rd.expect(k, objects, "an object")
		r.properties = map[string]*rule{}
		for _, p := range k.items {
			r.names = append(r.names, p.name)
			r.properties[p.name] = rd.rule(p)
		}
	case "required":
		rd.expect(k, arrays, "an array")
		for _, name := range k.items {
			rd.expect(name, texts, "a string")
			r.required = append(r.required, name.text)
		}
	case "discriminator": // a reader needs the tag, even where it has a default
		if tag := k.members["propertyName"]; tag == nil {
			rd.effort.fail(k.errorf("must have a propertyName"))
		} else if rd.expect(tag, texts, "a string") {
			r.required = append(r.required, tag.text)
		}
	case "additionalProperties":
		r.others = rd.rule(k)
	default:
		rd.effort.fail(k.errorf("is not a supported keyword"))
	}
}

// format takes the formats of strings, and OpenAPI's of numbers.
func (rd *reader) format(r *rule, k *value) {
	rd.expect(k, texts, "a string")
	switch bits := integerBits[k.text]; {
	case formats[k.text] != "":
		r.matches = append(r.matches, k)
	case bits > 0:
		greatest := int64(math.MaxInt64) >> (64 - bits)
		r.limits.lower = tighter(r.limits.lower, &bound{at: big.NewRat(-greatest-1, 1)}, 1)
		r.limits.upper = tighter(r.limits.upper, &bound{at: big.NewRat(greatest, 1)}, -1)
	case k.text != "float" && k.text != "double":
		rd.effort.fail(k.errorf("is %.64q, and only these are supported: %s, int32, int64, float, double",
			k.text, strings.Join(slices.Sorted(maps.Keys(formats)), ", ")))
	}
}

func (rd *reader) expect(v *value, want kinds, what string) bool {
	if v.kind&want == 0 {
		rd.effort.fail(v.errorf("must be %s", what))
	}
	return v.kind&want != 0
}

func (rd *reader) ruleList(k *value) (rules []*rule) {
	if k.kind != arrays || len(k.items) == 0 {
		rd.effort.fail(k.errorf("must be an array of one or more schemas"))
	}
	for _, item := range k.items {
		rules = append(rules, rd.rule(item))
	}
	return rules
}

func (rd *reader) kinds(k *value) (set kinds) {
	names := []*value{k}
	if k.kind == arrays {
		names = k.items
	}
	for _, name := range names {
		if name.kind != texts || kindsByName[name.text] == 0 {
			rd.effort.fail(k.errorf(`must be "null", "boolean", "integer", "number", "string", "array", "object", or an array of them`))
		}
		set |= kindsByName[name.text]
	}
	return set
}

func (rd *reader) bound(k *value) *bound {
	if !rd.expect(k, numbers, "a number") {
		return nil
	}
	return &bound{k.number, strings.HasPrefix(k.name, "exclusive")}
}

func (rd *reader) count(k *value) int32 {
	if k.kind != integers || k.number.Sign() < 0 {
		rd.effort.fail(k.errorf("must be an integer, 0 or more"))
		return 0
	}
	n, _ := k.number.Float64()
	if n > maxCount && strings.HasPrefix(k.name, "min") {
		rd.effort.fail(k.errorf("must be at most %d", maxCount))
	}
	return int32(min(n, maxCount))
}

// constant returns a rule that only v meets. That of an array or object says
// so item by item, which lets it be merged with other rules.
func (rd *reader) constant(v *value) *rule {
	if r := rd.constantOf[v]; r != nil {
		return r
	}
	r := rd.newRule(v)
	rd.constantOf[v] = r
	r.own, r.kinds = true, v.kind
	switch v.kind {
	case arrays:
		r.count = span{int32(len(v.items)), int32(len(v.items))}
		for _, item := range v.items {
			r.prefix = append(r.prefix, rd.constant(item))
		}
	case objects:
		r.properties, r.others = map[string]*rule{}, rd.newRule(v)
		r.others.own, r.others.kinds = true, 0
		for _, member := range v.items {
			r.names = append(r.names, member.name)
			r.properties[member.name] = rd.constant(member)
		}
		r.required = r.names
	default:
		r.enums = [][]*value{{v}}
	}
	return r
}

type visit uint8

const (
	unvisited visit = iota
	visiting
	visited
)

// refuseLoops fails if r leads back to itself without entering an array or object.
func (rd *reader) refuseLoops(r *rule, visits []visit) {
	if visits[r.id] == visiting && rd.effort.err == nil {
		rd.effort.fail(r.source.errorf("is defined as itself through $ref"))
	}
	if visits[r.id] != unvisited {
		return
	}
	visits[r.id] = visiting
	for _, other := range r.all {
		rd.refuseLoops(other, visits)
	}
	for _, choice := range r.choices {
		for _, branch := range choice.branches {
			rd.refuseLoops(branch, visits)
		}
	}
	visits[r.id] = visited
}
