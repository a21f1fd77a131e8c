package grammar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp/syntax"
	"slices"
	"sort"
	"unicode"
)

const (
	maxPatternBytes  = 1024
	maxPatternStates = 8192
)

// A pattern is a deterministic automaton over characters, which starts in state 0.
type pattern []patternState

type patternState struct {
	edges    []edge // in order of their characters
	distance int32  // fewest characters to a match; MaxInt32 if there is none
}

type edge struct {
	characters span
	to         int32
}

// step takes one of the characters to a state that can match within left more.
func (p pattern) step(from int32, characters span, left int32) (int32, bool) {
	edges := p[from].edges
	i := sort.Search(len(edges), func(i int) bool { return edges[i].characters.max >= characters.min })
	for ; i < len(edges) && edges[i].characters.min <= characters.max; i++ {
		if p[edges[i].to].distance <= left {
			return edges[i].to, true
		}
	}
	return 0, false
}

// A position is what a pattern's state stands for: the program's live
// instructions, and the characters read, counted as far as the least length.
type position struct {
	live []uint32
	read int32
}

// newPattern makes the automaton of the strings of at least the given length
// that contain a match. It stops when spend returns false.
func newPattern(expression string, least int32, spend func(int) bool) (pattern, error) {
	program, err := parsePattern(expression)
	if err != nil {
		return nil, err
	}
	var p pattern
	positions := []position{{live: []uint32{uint32(program.Start)}}}
	numbers := map[string]int32{}
	number := func(at position) int32 {
		key := binary.AppendUvarint(nil, uint64(at.read))
		for _, pc := range at.live {
			key = binary.AppendUvarint(key, uint64(pc))
		}
		if numbers[string(key)] == 0 { // nothing leads back to state 0, where ^ holds
			numbers[string(key)] = int32(len(positions))
			positions = append(positions, at)
		}
		return numbers[string(key)]
	}
	errLarge := errors.New("it needs too many states; simplify it, or lower minLength")
	if !spend(len(program.Inst)) {
		return nil, errLarge
	}
	for n := 0; n < len(positions); n++ {
		at, state := positions[n], patternState{distance: math.MaxInt32}
		var holds syntax.EmptyOp
		if n == 0 {
			holds = syntax.EmptyBeginText
		}
		_, matches, visited := follow(program, at.live, holds|syntax.EmptyEndText)
		if matches && at.read >= least {
			state.distance = 0
		}
		readers, _, _ := follow(program, at.live, holds)
		cuts := classes(readers)
		if n == maxPatternStates || !spend(4*visited+len(cuts)*(1+len(readers))) {
			return nil, errLarge
		}
		for i, first := range cuts[:len(cuts)-1] {
			var live []uint32
			for _, reader := range readers {
				if reader.MatchRune(first) {
					live = append(live, reader.Out)
				}
			}
			if slices.Sort(live); len(live) > 0 && first != highSurrogates {
				to := number(position{slices.Compact(live), min(at.read+1, least)})
				state.edges = append(state.edges, edge{span{first, cuts[i+1] - 1}, to})
			}
		}
		p = append(p, state)
	}
	p.measure()
	return p, nil
}

func parsePattern(expression string) (*syntax.Prog, error) {
	if len(expression) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	}
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	anything := &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
	whole := &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{anything, parsed, anything}}
	program, err := syntax.Compile(whole.Simplify())
	if err != nil {
		return nil, err
	}
	for _, inst := range program.Inst {
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
			return nil, errors.New("word and line boundaries are not supported")
		}
	}
	return program, nil
}

// follow returns the instructions that read a character and can be reached from
// live without reading one, whether a match can, and how many it visited.
func follow(program *syntax.Prog, live []uint32, holds syntax.EmptyOp) (readers []*syntax.Inst, matches bool, visited int) {
	seen := map[uint32]bool{}
	for todo := slices.Clone(live); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch inst := &program.Inst[todo[0]]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			matches = true
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				todo = append(todo, inst.Out)
			}
		default:
			readers = append(readers, inst)
		}
	}
	return readers, matches, len(seen)
}

// classes cuts the characters into runs that all readers treat alike. The
// surrogates are one run.
func classes(readers []*syntax.Inst) []rune {
	cuts := []rune{0, highSurrogates, pastSurrogates, unicode.MaxRune + 1}
	for _, reader := range readers {
		if len(reader.Rune) == 1 { // one character, perhaps in any case
			r := reader.Rune[0]
			cuts = append(cuts, r, r+1)
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				cuts = append(cuts, other, other+1)
			}
			continue
		}
		for pair := range slices.Chunk(reader.Rune, 2) {
			cuts = append(cuts, pair[0], pair[1]+1)
		}
	}
	cuts = slices.DeleteFunc(cuts, func(r rune) bool { return r > highSurrogates && r < pastSurrogates })
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

// measure spreads distances backwards from the states that match.
func (p pattern) measure() {
	sources := make([][]int, len(p))
	var todo []int
	for n, state := range p {
		for _, e := range state.edges {
			sources[e.to] = append(sources[e.to], n)
		}
		if state.distance == 0 {
			todo = append(todo, n)
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		for _, n := range sources[todo[0]] {
			if p[n].distance == math.MaxInt32 {
				p[n].distance = p[todo[0]].distance + 1
				todo = append(todo, n)
			}
		}
	}
}
