package grammar

import (
	"slices"
	"unicode/utf8"
)

// overlapDepth is how far into two branches a difference is looked for.
const overlapDepth = 4

// A comparer tells whether the branches of a oneOf can be told apart.
type comparer struct {
	effort *effort
	nodes  []node
	unused map[int32]bool
}

// refuseOverlap fails unless what each branch of a oneOf writes is sure to be
// invalid under the others. Then oneOf means the same as anyOf.
func (c *comparer) refuseOverlap(alternatives []alternative) {
	for _, a := range alternatives {
		for _, b := range alternatives {
			if !c.effort.spend(len(a.picks) * len(b.picks)) {
				return
			}
			i := slices.IndexFunc(a.picks, func(p pick) bool {
				return slices.ContainsFunc(b.picks, func(q pick) bool { return p.choice == q.choice && p.branch != q.branch })
			})
			if i >= 0 && !c.apart(a.nodes, b.nodes, overlapDepth) {
				c.effort.refuse("oneOf", a.picks[i].choice.source.errorf(
					"has branches that one value may match together; use anyOf, or require a property with a different const in each"))
				return
			}
		}
	}
}

// apart reports whether nothing that the first nodes write is valid under the
// second. When in doubt it says no.
func (c *comparer) apart(written, valid []int32, depth int) bool {
	for _, w := range written {
		for _, v := range valid {
			if !c.effort.spend(1) || !c.unused[w] && !c.nodesApart(c.nodes[w], c.nodes[v], depth) {
				return false
			}
		}
	}
	return true
}

func (c *comparer) nodesApart(written, valid node, depth int) bool {
	if l, ok := valid.(*literals); ok {
		return c.excludes(written, l)
	}
	switch w := written.(type) {
	case *literals:
		return c.excludes(valid, w)
	case *text:
		v, same := valid.(*text)
		return !same || w.length.and(v.length).empty()
	case *number:
		v, same := valid.(*number)
		if !same {
			return true
		}
		both, _ := w.and(v.limits)
		return both.contradictory()
	case *array:
		v, same := valid.(*array)
		return !same || w.length.and(v.length).empty() || depth > 0 && c.arraysApart(w, v, depth-1)
	case *object:
		v, same := valid.(*object)
		return !same || depth > 0 && c.objectsApart(w, v, depth-1)
	}
	return false
}

// excludes reports whether none of the literals is a value of n.
func (c *comparer) excludes(n node, l *literals) bool {
	if other, ok := n.(*literals); ok {
		return len(common(c.effort, [][]*value{other.values, l.values})) == 0
	}
	return !slices.ContainsFunc(l.values, func(v *value) bool {
		if !c.effort.spend(1 + len(v.text)/8) {
			return true
		}
		switch n := n.(type) {
		case *number:
			return v.kind&numbers != 0 && n.holds(v.number)
		case *text: // by length alone, since a format admits more than its pattern
			length := int32(utf8.RuneCountInString(v.text))
			return v.kind == texts && length >= n.length.min && length <= n.length.max
		}
		return false
	})
}

func (c *comparer) arraysApart(written, valid *array, depth int) bool {
	present := max(written.length.min, valid.length.min)
	for i := range min(present, int32(max(len(written.items), len(valid.items)))) {
		if c.apart(written.item(i).nodes, valid.item(i).nodes, depth) {
			return true
		}
	}
	return false
}

// objectsApart looks for a property that one requires and on which they differ.
func (c *comparer) objectsApart(written, valid *object, depth int) bool {
	for _, o := range []*object{written, valid} {
		for _, p := range o.properties {
			if !c.effort.spend(1) {
				return false
			}
			if p.required && c.apart(written.valueOf(p.quoted, written.open), valid.valueOf(p.quoted, true), depth) {
				return true
			}
		}
	}
	return false
}

func (o *object) valueOf(quoted string, open bool) []int32 {
	if i, ok := o.index[quoted]; ok {
		return o.properties[i].value.nodes
	}
	if open {
		return o.others.nodes
	}
	return nil
}
