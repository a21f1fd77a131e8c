package grammar

import "slices"

// words are the values of the types that have only a few.
var words = []*value{{kind: nulls, text: "null"}, {kind: booleans, text: "true"}, {kind: booleans, text: "false"}}

// merge returns the nodes of the values that meet the rules' own constraints.
func (c *compiler) merge(rules []*rule) []int32 {
	allowed, described := allKinds, kinds(0)
	var enums [][]*value
	for _, r := range rules {
		allowed &= r.kinds
		enums = append(enums, r.enums...)
		if r.properties != nil {
			described |= objects
		}
		if r.items != nil || r.prefix != nil {
			described |= arrays
		}
	}
	if len(enums) > 0 {
		return c.mergeEnum(rules, allowed, common(c.effort, enums))
	}
	// A schema with properties and no type also admits 7, but its author wants an object.
	if allowed != allKinds || described == 0 {
		described = allKinds
	}
	var nodes []int32
	add := func(kind kinds, build func() node) {
		if allowed&kind != 0 {
			n := c.add(build())
			nodes, c.unused[n] = append(nodes, n), described&kind == 0
		}
	}
	add(nulls|booleans, func() node {
		return spell(slices.DeleteFunc(slices.Clone(words), func(v *value) bool { return v.kind&allowed == 0 }))
	})
	add(numbers, func() node { return newNumber(c.mergeLimits(rules, allowed)) })
	add(texts, func() node { return c.mergeText(rules) })
	add(arrays, func() node { return c.mergeArray(rules) })
	add(objects, func() node { return c.mergeObject(rules) })
	return nodes
}

func (c *compiler) add(n node) int32 {
	c.effort.spend(nodeCost)
	c.nodes = append(c.nodes, n)
	return int32(len(c.nodes) - 1)
}

func spell(values []*value) *literals {
	spellings := make([]string, len(values))
	for i, v := range values {
		spellings[i] = v.spelling()
	}
	l := newLiterals(spellings)
	l.values = values
	return l
}

// common returns the values that are in every list.
func common(e *effort, lists [][]*value) (values []*value) {
	found := map[string]int{} // in how many of the lists, from the first on
	for i, list := range lists {
		for _, v := range list {
			id := v.identity()
			if !e.spend(4 + len(id)/8) {
				return nil
			}
			if found[id] == i {
				if found[id]++; i == len(lists)-1 {
					values = append(values, v)
				}
			}
		}
	}
	return values
}

func (c *compiler) mergeEnum(rules []*rule, allowed kinds, values []*value) (nodes []int32) {
	limits, text := c.mergeLimits(rules, allowed), c.mergeText(rules)
	var scalars []*value
	for _, v := range values {
		switch {
		case c.effort.err != nil, v.kind&allowed == 0, v.kind&numbers != 0 && !limits.holds(v.number),
			v.kind == texts && !text.holds(v.text):
		case v.kind == arrays:
			nodes = append(nodes, c.add(c.mergeArray(append(slices.Clip(rules), c.reader.constant(v)))))
		case v.kind == objects:
			nodes = append(nodes, c.add(c.mergeObject(append(slices.Clip(rules), c.reader.constant(v)))))
		default:
			scalars = append(scalars, v)
		}
		if len(nodes) > maxAlternatives && c.effort.err == nil {
			c.effort.fail(v.parent.errorf("gives one value more than %d alternatives that are arrays or objects", maxAlternatives))
		}
	}
	if len(scalars) > 0 {
		nodes = append(nodes, c.add(spell(scalars)))
	}
	return nodes
}

func (c *compiler) mergeLimits(rules []*rule, allowed kinds) (l limits) {
	if allowed&fractions == 0 {
		l.multiple = 1
	}
	for _, r := range rules {
		both, ok := l.and(r.limits)
		if !ok {
			c.effort.refuse("multipleOf", r.source.members["multipleOf"].errorf("and another have no common multiple within 64 bits"))
			both.multiple = l.multiple
		}
		l = both
	}
	return l
}

type patternKey struct {
	expression string
	least      int32
}

func (c *compiler) mergeText(rules []*rule) *text {
	t := &text{length: anyCount}
	var matches []*value
	for _, r := range rules {
		t.length = t.length.and(r.length)
		matches = append(matches, r.matches...)
	}
	if len(matches) == 0 || c.effort.err != nil {
		return t
	}
	k := matches[0]
	for _, other := range matches[1:] {
		if other.name != k.name || other.text != k.text {
			c.effort.refuse(other.name, other.errorf("is not supported beside another pattern or format"))
		}
	}
	key := patternKey{k.text, t.length.min}
	if k.name == "format" {
		key.expression = "^(" + formats[k.text] + ")$"
	}
	if _, tried := c.patterns[key]; !tried {
		p, err := newPattern(key.expression, key.least, c.effort.spend)
		if c.patterns[key] = p; err != nil {
			c.effort.refuse(k.name, k.errorf("cannot be used: %w", err))
		}
	}
	t.pattern = c.patterns[key]
	return t
}

func (c *compiler) mergeArray(rules []*rule) *array {
	a, longest := &array{length: anyCount}, 0
	for _, r := range rules {
		a.length, longest = a.length.and(r.count), max(longest, len(r.prefix))
	}
	for i := 0; i <= longest && c.effort.spend(1+len(rules)); i++ {
		a.items = append(a.items, c.unionFrom(rules, func(r *rule) *rule {
			if i < len(r.prefix) {
				return r.prefix[i]
			}
			return r.items
		}))
	}
	return a
}

func (c *compiler) mergeObject(rules []*rule) *object {
	o := &object{index: map[string]int32{}, size: anyCount}
	o.others = c.unionFrom(rules, func(r *rule) *rule { return r.others })
	declare := func(name string) int32 {
		quoted := quote(name)
		if i, ok := o.index[quoted]; ok {
			return i
		}
		o.index[quoted] = int32(len(o.properties))
		o.properties = append(o.properties, property{quoted: quoted, value: c.unionFrom(rules, func(r *rule) *rule {
			if named := r.properties[name]; named != nil {
				return named
			}
			return r.others
		})})
		return o.index[quoted]
	}
	listed := false
	for _, r := range rules {
		o.size, o.open, listed = o.size.and(r.size), o.open || r.others != nil, listed || r.properties != nil
		for _, name := range r.names {
			if c.effort.spend(4 + len(rules) + len(name)/8) {
				declare(name)
			}
		}
	}
	for _, r := range rules {
		for _, name := range r.required {
			if c.effort.spend(4 + len(rules) + len(name)/8) {
				i := declare(name)
				o.properties[i].required, o.lastNeeded = true, max(o.lastNeeded, i+1)
			}
		}
	}
	if i := slices.IndexFunc(rules, func(r *rule) bool { return r.size != anyCount }); i >= 0 && len(o.properties) > 0 {
		keyword := "minProperties"
		if rules[i].size.min == 0 {
			keyword = "maxProperties"
		}
		c.effort.refuse(keyword, rules[i].source.errorf("has %q, which is not supported beside named properties", keyword))
		o.size = anyCount
	}
	o.open = o.open || !listed || o.size.min > 0
	return o
}

// unionFrom returns the union that meets one part of each rule, where a rule has that part.
func (c *compiler) unionFrom(rules []*rule, part func(*rule) *rule) *union {
	parts := make([]*rule, len(rules))
	for i, r := range rules {
		parts[i] = part(r)
	}
	return c.union(parts)
}
