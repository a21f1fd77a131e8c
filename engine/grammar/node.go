package grammar

const (
	// maxNesting bounds the arrays and objects that are open at once in the output.
	maxNesting = 64
	// never is the need of what has no text within maxNesting.
	never = maxNesting + 1
)

// A node is a deterministic machine for one shape of value. It takes a byte only
// if some text of the node starts with what it has then read: that is what keeps
// a State out of dead ends.
type node interface {
	step(f frame, b byte, s *State) (frame, bool)
	complete(f frame) bool
}

// A container is a node whose values hold others.
type container interface {
	node
	// inner returns what the value that may start at f must be, or nil.
	inner(f frame, room int) *union
	// need returns the least nesting of the node's texts, given that of its unions.
	need() int
}

// A union is the nodes that one value may match.
type union struct {
	nodes []int32
	need  int // the least of its nodes' needs
}

// A frame is how far a node has read. It starts as zero, apart from node.
type frame struct {
	node   int32
	phase  phase
	char   char   // in a string or key
	count  int32  // bytes of a literal, characters, digits, items, properties, or words passed
	at     int32  // first literal that matches, pattern state, next property, or trie node
	end    int32  // end of the literals that match, or start of a key in State.text
	seen   int32  // an object's latest key in State.keys, plus one
	value  int32  // the property whose value comes next
	digits digits // in a number
}

type phase uint8

const (
	start phase = iota
	opened
	inString
	afterKey
	afterColon
	afterColonSpace
	afterValue
	afterComma
	afterCommaSpace
	closed

	afterMinus
	inWhole
	afterPoint
	inFraction
	afterE
	afterESign
	inExponent
)

// A span is an inclusive range of counts.
type span struct{ min, max int32 }

func (s span) and(t span) span { return span{max(s.min, t.min), min(s.max, t.max)} }
func (s span) empty() bool     { return s.min > s.max }
