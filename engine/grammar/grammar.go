// Package grammar says which bytes may come next in constrained output: JSON
// under a schema, one of a few options, or an excerpt of a text. It knows nothing
// of tokens or models.
package grammar

import (
	"fmt"
	"slices"
	"strings"
)

// A Grammar is a set of texts. It is immutable, so requests may share it.
type Grammar struct {
	nodes []node
	needs []int // for each node, the least nesting that its texts have
	root  *union

	unenforced []string
	bytes      int
}

// Schema returns the grammar of compact JSON that is valid under a JSON Schema.
//
// Properties come in their written order, and at most one space follows a colon
// or a comma. An object that has properties gets no others unless
// additionalProperties asks for them. A number has at most 19 digits on each side
// of its point, and a two-digit exponent only if it has no bounds. Output nests
// at most 64 deep.
//
// A keyword that cannot be honoured is refused by name, as is a oneOf whose
// branches may overlap. A schema has at most 1 MiB, 128 levels of nesting, and
// 256 alternatives for one value.
func Schema(schema []byte) (*Grammar, error) {
	return compileFirst(schema, exact)
}

// Nearest is Schema as far as a grammar can go: it passes over each keyword that Schema would refuse,
// and Unenforced names them. If the rest is too complex or admits nothing, only the outline is kept:
// types, properties, items and enums.
func Nearest(schema []byte) (*Grammar, error) { return compileFirst(schema, lenient, outline) }

// compiling bounds the memory of all compilers, which is known only afterwards. Each holds a place for at most maxWork.
var compiling = make(chan struct{}, 2)

// compileFirst returns the grammar of the first rigour at which a schema compiles.
func compileFirst(schema []byte, rigours ...rigour) (g *Grammar, err error) {
	compiling <- struct{}{}
	defer func() { <-compiling }()
	root, err := parse(schema)
	if err != nil {
		return nil, fmt.Errorf("JSON schema: %w", err)
	}
	for _, r := range rigours {
		if g, err = compile(root, r); err == nil {
			g.bytes += len(schema) * bytesPerSchemaByte
			return g, nil
		}
	}
	return nil, fmt.Errorf("JSON schema: %w", err)
}

// Unenforced returns the keywords that Nearest passed over, sorted.
func (g *Grammar) Unenforced() []string { return slices.Clone(g.unenforced) }

// Bytes estimates from above the memory that a schema's grammar holds.
func (g *Grammar) Bytes() int { return g.bytes }

// Choice returns the grammar of exactly one of the options. With none, its
// State is Closed from the start and never Complete.
func Choice(options ...string) *Grammar { return single(newLiterals(options)) }

// Excerpt returns the grammar of one or more of text's words, in their order and
// joined by single spaces. White space separates words. With no words, its State
// is Closed from the start and never Complete.
func Excerpt(text string) *Grammar { return single(newExcerpt(strings.Fields(text))) }

func single(n node) *Grammar {
	return &Grammar{nodes: []node{n}, needs: []int{0}, root: &union{nodes: []int32{0}}}
}
