package sandbox

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// The meter's filters, as they are appended to an expression. Templates cannot use their prefix.
const (
	reserved = "__"
	touch    = "|__touch()"
	snapshot = "|__snapshot()"
	bound    = "|__bound()"
	hold     = "|__hold()"
	scale    = "|__scale()"
	release  = "|__release()"
	tick     = "{{ none" + touch + " -}} "
)

// filters are the interpreter's own. It would take any other name for a macro, and call it unmetered.
var filters = strings.Fields(`abs batch capitalize count d default dictsort e escape first float from_json fromjson
	indent int items join last length list lower map max min reject rejectattr replace reverse round safe select
	selectattr sort string sum title tojson trim unique upper wordcount`)

// connectives may stand between terms. Their cost is linear in the operands, which are metered.
var connectives = strings.Fields("+ - ~ == != < > <= >= and or not in if else")

// rewriter turns tags into their metered form.
type rewriter struct {
	literals map[string]jinja.Value
	words    []string // what is left of the current tag
	blocks   int
	brackets int
}

func (r *rewriter) literal(text string) string {
	name := reserved + strconv.Itoa(len(r.literals))
	r.literals[name] = jinja.NewString(text)
	return name
}

func (r *rewriter) peek() string {
	if len(r.words) == 0 {
		return ""
	}
	return r.words[0]
}

func (r *rewriter) next() string {
	if len(r.words) == 0 {
		refuse("a tag ends too early")
	}
	word := r.words[0]
	r.words = r.words[1:]
	return word
}

func (r *rewriter) accept(word string) bool {
	return r.peek() == word && r.next() == word
}

func (r *rewriter) expect(word string) {
	if !r.accept(word) {
		refuse("a tag has %q where %q should be", r.peek(), word)
	}
}

func (r *rewriter) name() string {
	word := r.next()
	if c := word[0] | 0x20; word[0] != '_' && (c < 'a' || c > 'z') && (word[0] < '0' || word[0] > '9') {
		refuse("a tag has %q where a name should be", word)
	}
	return word
}

func (r *rewriter) tag(kind byte) string {
	tag := tick
	switch kind {
	case '{':
		tag = "{{ " + r.expression(false) + " -}}"
	case '%':
		// The tick charges for each turn of a loop, and for statements that hold no value.
		tag = r.statement() + tick
	}
	if r.peek() != "" {
		refuse("a tag has a stray %q", r.peek())
	}
	return tag
}

func (r *rewriter) statement() string {
	keyword, rest := r.next(), ""
	switch keyword {
	case "raw", "endraw", "generation", "endgeneration":
		return ""
	case "if", "elif":
		rest = r.expression(false)
	case "for":
		if rest = r.name(); r.accept(",") {
			rest += "," + r.name()
		}
		r.expect("in")
		rest += " in " + r.expression(true)
	case "set":
		if rest = r.name(); r.accept(".") {
			rest += "." + r.name()
		}
		if r.accept("=") {
			return "{% set " + rest + " = " + r.expression(true) + " -%} "
		}
	case "macro":
		rest = r.name()
		r.expect("(")
		rest += "(" + r.list(")", func() string {
			name := r.name()
			if r.accept("=") {
				return name + "=" + r.expression(true)
			}
			return name
		})
	case "endif", "endfor", "endset", "endmacro":
		r.blocks--
	case "else", "break", "continue":
	default:
		refuse("the statement %q is not supported", keyword)
	}
	if rest != "" && keyword != "elif" {
		if r.blocks++; r.blocks > maxDepth {
			refuse("its blocks nest more than %d deep", maxDepth)
		}
	}
	return "{% " + keyword + " " + rest + " -%} "
}

// expression gives each operator snapshots, which nothing can grow after they are charged. With
// alias, a lone value is passed on itself, so that a namespace or list can still be changed.
func (r *rewriter) expression(alias bool) string {
	if r.brackets++; r.brackets > maxDepth {
		refuse("its brackets nest more than %d deep", maxDepth)
	}
	defer func() { r.brackets-- }()
	var parts []string
	for wantTerm := true; ; {
		switch {
		case slices.Contains(connectives, r.peek()):
			parts, wantTerm = append(parts, r.next()), true
		case wantTerm:
			parts, wantTerm = append(parts, r.term()), false
		case r.accept("is"):
			parts = append(parts, r.test())
		default:
			if lone, ok := strings.CutSuffix(parts[0], snapshot); ok && alias && len(parts) == 1 {
				return lone + touch
			}
			return strings.Join(parts, " ")
		}
	}
}

func (r *rewriter) test() string {
	s := "is "
	if r.accept("not") {
		s += "not "
	}
	s += r.name()
	switch word := r.peek(); {
	case r.accept("("):
		s += "(" + r.list(")", func() string { return r.expression(false) })
	case strings.HasPrefix(word, reserved), word >= "0" && word < ":", word == "true", word == "false", word == "none":
		s += "(" + r.operand() + ")"
	}
	return s
}

// term hands multiplication to the meter, because it repeats strings.
func (r *rewriter) term() string {
	s := r.operand()
	for {
		switch r.peek() {
		case "*":
			r.next()
			s = "(" + s + ")|__times(" + r.operand() + ")" + snapshot
		case "/", "//", "%":
			s = "(" + s + " " + r.next() + " " + r.operand() + ")" + snapshot
		default:
			return s
		}
	}
}

// operand is an atom with its attributes, subscripts, calls and filters.
func (r *rewriter) operand() string {
	var s string
	if r.accept("-") {
		s = "- "
	}
	s += r.atom()
	for {
		switch {
		case r.accept("."):
			s += touch + "." + r.name()
		case r.accept("["):
			s += r.subscript()
		case r.accept("("):
			s += touch + "(" + r.arguments(func() string { return r.expression(true) })
		case r.accept("|"):
			s += r.filter()
		default:
			return s + snapshot
		}
	}
}

func (r *rewriter) atom() string {
	item := func() string { return r.expression(false) }
	switch {
	case r.accept("("):
		return "(" + r.list(")", item)
	case r.accept("["):
		return "[" + r.list("]", item)
	case r.accept("{"):
		return "{" + r.list("}", func() string {
			key := item()
			r.expect(":")
			return key + ":" + item()
		})
	}
	return r.name()
}

func (r *rewriter) subscript() string {
	var bounds string
	if r.peek() != ":" {
		key := r.expression(false)
		if r.accept("]") {
			return touch + "[" + key + "]"
		}
		bounds = "(" + key + ")" + bound
	}
	for r.accept(":") {
		if bounds += ":"; r.peek() != ":" && r.peek() != "]" {
			bounds += "(" + r.expression(false) + ")" + bound
		}
	}
	r.expect("]")
	return snapshot + "[" + bounds + "]"
}

func (r *rewriter) filter() string {
	name := r.name()
	call, input := "|"+name+"(", snapshot
	switch {
	case !slices.Contains(filters, name):
		// As in jinja2, an unknown filter is a fault only in a branch that runs.
		call = "|__unknown(" + r.literal(name) + ","
	case name == "length":
		input = touch
	case pythonFilters[name] != nil:
		call = "|" + reserved + name + "("
	}
	switch {
	case !r.accept("("):
		return input + call + ")"
	case name == "default":
		return input + call + r.arguments(func() string { return r.expression(false) })
	}
	return hold + call + r.arguments(func() string { return "(" + r.expression(false) + ")" + scale }) + release
}

func (r *rewriter) arguments(value func() string) string {
	return r.list(")", func() string {
		if len(r.words) > 1 && r.words[1] == "=" {
			return r.name() + r.next() + value()
		}
		return value()
	})
}

// list reads items and commas up to and including closer.
func (r *rewriter) list(closer string, item func() string) string {
	var s string
	for !r.accept(closer) {
		if s += item(); r.peek() != closer {
			r.expect(",")
			s += ","
		}
	}
	return s + " " + closer
}
