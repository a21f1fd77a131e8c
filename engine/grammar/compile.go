package grammar

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

const maxAlternatives = 256

// A compiler turns rules into nodes. A value must meet a list of rules. Taking a
// branch of every choice in them gives an alternative, whose rules merge into one
// node for each JSON type.
type compiler struct {
	effort *effort
	reader *reader

	nodes    []node
	unused   map[int32]bool     // nodes that are valid but never written
	nodesOf  map[string][]int32 // by an alternative's rules
	patterns map[patternKey]pattern

	unionOf map[string]*union // by the rules to meet
	unions  []pendingUnion
	rivals  [][]alternative // of each union that has a oneOf
}

type pendingUnion struct {
	*union
	rules []*rule
}

type alternative struct {
	rules []*rule
	picks []pick // its branch of each oneOf
	nodes []int32
}

type pick struct {
	choice *choice
	branch int
}

func compile(root *value, rigour rigour) (*Grammar, error) {
	e := &effort{rigour: rigour, unenforced: map[string]bool{}}
	rules := &reader{effort: e, root: root, ruleOf: map[*value]*rule{}, constantOf: map[*value]*rule{}}
	c := &compiler{
		effort: e, reader: rules, unused: map[int32]bool{},
		nodesOf: map[string][]int32{}, patterns: map[patternKey]pattern{}, unionOf: map[string]*union{},
	}
	g := &Grammar{root: c.union([]*rule{rules.rule(root)})}
	visits := make([]visit, len(rules.rules))
	for _, r := range rules.rules {
		rules.refuseLoops(r, visits)
	}
	for i := 0; i < len(c.unions) && c.effort.err == nil; i++ {
		c.fill(c.unions[i])
	}
	branches := comparer{effort: e, nodes: c.nodes, unused: c.unused}
	for _, alternatives := range c.rivals {
		branches.refuseOverlap(alternatives)
	}
	if c.effort.err != nil {
		return nil, c.effort.err
	}
	g.nodes, g.needs, g.bytes = c.nodes, c.needs(), c.effort.work*bytesPerWork
	g.unenforced = slices.Sorted(maps.Keys(c.effort.unenforced))
	if g.root.need == never {
		return nil, fmt.Errorf("no value meets it within %d levels of nesting and %d digits", maxNesting, maxDigits)
	}
	return g, nil
}

func identify(rules []*rule) string {
	var key []byte
	for _, r := range rules {
		key = binary.AppendUvarint(key, uint64(r.id))
	}
	return string(key)
}

// union returns the union of the values that meet all the rules. It is filled
// later, so that it can be part of its own nodes.
func (c *compiler) union(rules []*rule) *union {
	var distinct []*rule
	for _, r := range rules {
		if r != nil && c.effort.spend(1+len(distinct)) && !slices.Contains(distinct, r) {
			distinct = append(distinct, r)
		}
	}
	key := identify(distinct)
	if c.unionOf[key] == nil {
		c.unionOf[key] = &union{need: never}
		c.unions = append(c.unions, pendingUnion{c.unionOf[key], distinct})
	}
	return c.unionOf[key]
}

func (c *compiler) fill(u pendingUnion) {
	alternatives := c.expand(nil, alternative{}, u.rules, nil)
	for i, a := range alternatives {
		rules := slices.DeleteFunc(slices.Clone(a.rules), func(r *rule) bool { return !r.own })
		key := identify(rules)
		if _, ok := c.nodesOf[key]; !ok {
			c.nodesOf[key] = c.merge(rules)
		}
		alternatives[i].nodes = c.nodesOf[key]
		if !c.effort.spend(len(c.nodesOf[key])) {
			return
		}
		u.nodes = append(u.nodes, c.nodesOf[key]...)
	}
	if slices.ContainsFunc(alternatives, func(a alternative) bool { return len(a.picks) > 0 }) {
		c.rivals = append(c.rivals, alternatives)
	}
}

// expand appends to done each way for a to take in the rules and settle the open choices.
func (c *compiler) expand(done []alternative, a alternative, rules []*rule, open []*choice) []alternative {
	a.rules, open = slices.Clip(a.rules), slices.Clip(open) // they are shared with a's siblings
	for len(rules) > 0 && c.effort.spend(len(a.rules)+len(rules)+len(open)) {
		r := rules[0]
		if rules = rules[1:]; !slices.Contains(a.rules, r) {
			a.rules, open, rules = append(a.rules, r), append(open, r.choices...), slices.Concat(r.all, rules)
		}
	}
	if len(open) == 0 {
		return append(done, a)
	}
	for i, branch := range open[0].branches {
		if c.effort.err == nil && len(done) >= maxAlternatives {
			c.effort.fail(open[0].source.errorf("gives one value more than %d alternatives", maxAlternatives))
		}
		if c.effort.err != nil {
			break
		}
		b := a
		if open[0].source.name == "oneOf" {
			b.picks = append(slices.Clip(a.picks), pick{open[0], i})
		}
		done = c.expand(done, b, []*rule{branch}, open[1:])
	}
	return done
}

// needs finds the least nesting of each node and union. After round n, all needs up to n are known.
func (c *compiler) needs() []int {
	needs := slices.Repeat([]int{never}, len(c.nodes))
	for changed, round := true, 0; changed && round <= maxNesting; round++ {
		changed = false
		for i, n := range c.nodes {
			if need := needOf(n); need < needs[i] && !c.unused[int32(i)] {
				needs[i], changed = need, true
			}
		}
		for _, u := range c.unions {
			for _, n := range u.nodes {
				u.need = min(u.need, needs[n])
			}
		}
	}
	return needs
}

func needOf(n node) int {
	possible := true
	switch n := n.(type) {
	case container:
		return n.need()
	case *text:
		possible = n.possible()
	case *number:
		possible = n.possible(0) || n.possible(1)
	}
	if possible {
		return 0
	}
	return never
}
