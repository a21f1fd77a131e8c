package grammar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

const (
	maxAlternatives = 256

	// A few lines of allOf and anyOf can stand for millions of cases, so the work
	// is counted. The unit is about one visit to a property or an instruction.
	maxWork  = 2 << 20
	ruleCost = 16
	nodeCost = 16
	// A grammar holds its nodes, and its enums hold the parsed schema.
	bytesPerWork, bytesPerSchemaByte = 32, 128
)

// rigour is how much of a schema its grammar must honour.
type rigour uint8

const (
	exact   rigour = iota
	lenient        // each keyword that can be
	outline        // only outlineKeywords
)

var outlineKeywords = []string{"type", "properties", "required", "items", "enum", "const"}

// A compiler turns rules into nodes. A value must meet a list of rules. Taking a
// branch of every choice in them gives an alternative, whose rules merge into one
// node for each JSON type.
type compiler struct {
	root *value
	err  error // the first failure; all work stops soon after it
	work int

	rigour     rigour
	unenforced map[string]bool // keywords

	rules      []*rule
	ruleOf     map[*value]*rule
	constantOf map[*value]*rule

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
	c := &compiler{
		rigour: rigour, unenforced: map[string]bool{},
		root: root, ruleOf: map[*value]*rule{}, constantOf: map[*value]*rule{}, unused: map[int32]bool{},
		nodesOf: map[string][]int32{}, patterns: map[patternKey]pattern{}, unionOf: map[string]*union{},
	}
	g := &Grammar{root: c.union([]*rule{c.rule(root)})}
	visits := make([]visit, len(c.rules))
	for _, r := range c.rules {
		c.refuseLoops(r, visits)
	}
	for i := 0; i < len(c.unions) && c.err == nil; i++ {
		c.fill(c.unions[i])
	}
	for _, alternatives := range c.rivals {
		c.refuseOverlap(alternatives)
	}
	if c.err != nil {
		return nil, c.err
	}
	g.nodes, g.needs, g.bytes = c.nodes, c.needs(), c.work*bytesPerWork
	g.unenforced = slices.Sorted(maps.Keys(c.unenforced))
	if g.root.need == never {
		return nil, fmt.Errorf("no value meets it within %d levels of nesting and %d digits", maxNesting, maxDigits)
	}
	return g, nil
}

func (c *compiler) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// refuse fails an exact compiler for a keyword that cannot be honoured. Any other goes on without it.
func (c *compiler) refuse(keyword string, err error) {
	if c.rigour == exact {
		c.fail(err)
	}
	c.unenforced[keyword] = true
}

// spend counts work, and reports whether to go on.
func (c *compiler) spend(work int) bool {
	if c.work += work; c.work > maxWork && c.err == nil {
		c.err = errors.New("it is too complex; use fewer anyOf, allOf or pattern keywords, or smaller ones")
	}
	return c.err == nil
}

type visit uint8

const (
	unvisited visit = iota
	visiting
	visited
)

// refuseLoops fails if r leads back to itself without entering an array or object.
func (c *compiler) refuseLoops(r *rule, visits []visit) {
	if visits[r.id] == visiting && c.err == nil {
		c.fail(r.source.errorf("is defined as itself through $ref"))
	}
	if visits[r.id] != unvisited {
		return
	}
	visits[r.id] = visiting
	for _, other := range r.all {
		c.refuseLoops(other, visits)
	}
	for _, choice := range r.choices {
		for _, branch := range choice.branches {
			c.refuseLoops(branch, visits)
		}
	}
	visits[r.id] = visited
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
		if r != nil && c.spend(1+len(distinct)) && !slices.Contains(distinct, r) {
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
		if !c.spend(len(c.nodesOf[key])) {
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
	for len(rules) > 0 && c.spend(len(a.rules)+len(rules)+len(open)) {
		r := rules[0]
		if rules = rules[1:]; !slices.Contains(a.rules, r) {
			a.rules, open, rules = append(a.rules, r), append(open, r.choices...), slices.Concat(r.all, rules)
		}
	}
	if len(open) == 0 {
		return append(done, a)
	}
	for i, branch := range open[0].branches {
		if c.err == nil && len(done) >= maxAlternatives {
			c.fail(open[0].source.errorf("gives one value more than %d alternatives", maxAlternatives))
		}
		if c.err != nil {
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
