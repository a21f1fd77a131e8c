// Package grammar says which bytes may come next in constrained output: JSON
// under a schema, one of a few options, or an excerpt of a text. It knows nothing
// of tokens or models.
package grammar

import (
	"fmt"
	"strings"
)

// A Grammar is a set of texts. It is immutable, so requests may share it.
type Grammar struct {
	nodes []node
	needs []int // for each node, the least nesting that its texts have
	root  *union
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
	g, err := compile(schema)
	if err != nil {
		return nil, fmt.Errorf("JSON schema: %w", err)
	}
	return g, nil
}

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
