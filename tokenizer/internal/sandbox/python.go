package sandbox

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ardanlabs/jinja"
)

// pythonSpace is what Python strips. Go's white space lacks the four separators from \x1c.
const pythonSpace = "\t\n\v\f\r\x1c\x1d\x1e\x1f \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" +
	"\u2028\u2029\u202f\u205f\u3000"

// withPythonSpace gives strip, lstrip and rstrip their default argument.
func withPythonSpace(method string, args []jinja.Value) []jinja.Value {
	if len(args) == 0 && strings.HasPrefix(method, "str.") && strings.HasSuffix(method, "strip") {
		return []jinja.Value{jinja.NewString(pythonSpace)}
	}
	return args
}

// pythonFilters replace the interpreter's own, which sort the keys of indented JSON, escape its angle
// brackets, and escape nothing in a printed dict.
var pythonFilters = map[string]func(args []jinja.Value, named map[string]jinja.Value) string{
	"tojson": toJSON,
	"string": func(args []jinja.Value, _ map[string]jinja.Value) string {
		return toString(args[0])
	},
	"trim": func(args []jinja.Value, _ map[string]jinja.Value) string {
		characters := pythonSpace
		if len(args) > 1 {
			characters = args[1].AsString()
		}
		return strings.Trim(toString(args[0]), characters)
	},
}

func toString(v jinja.Value) string {
	if v.IsString() {
		return v.AsString()
	}
	p := printer{python: true, comma: ", ", colon: ": "}
	if !v.IsUndefined() {
		p.print(v, 0)
	}
	return p.out.String()
}

// toJSON is transformers' tojson, which is json.dumps without ensure_ascii.
func toJSON(args []jinja.Value, named map[string]jinja.Value) string {
	p := printer{comma: ", ", colon: ": "}
	if indent, ok := named["indent"]; ok && indent.IsInt() {
		p.comma, p.newline, p.indent = ",", "\n", strings.Repeat(" ", max(int(indent.AsInt()), 0))
	}
	if separators, ok := named["separators"]; ok && separators.IsList() {
		p.comma, p.colon = separators.AsList().Items[0].AsString(), separators.AsList().Items[1].AsString()
	}
	if sorted, ok := named["sort_keys"]; ok {
		p.sorted = sorted.IsTruthy()
	}
	p.print(args[0], 0)
	return p.out.String()
}

// maxPrinted bounds what indentation can make of a deep value, which the meter does not foresee.
const maxPrinted = 16 << 20

// printer writes JSON, or Python's repr. The meter has bounded the size and depth of what it is given.
type printer struct {
	out                           strings.Builder
	python, sorted                bool
	comma, colon, newline, indent string
}

func (p *printer) print(v jinja.Value, depth int) {
	switch {
	case v.IsString():
		p.quote(v.AsString())
	case v.IsFloat():
		p.out.WriteString(formatFloat(v.AsFloat()))
	case v.IsList():
		items := v.AsList().Items
		p.each("[]", len(items), depth, func(i int) { p.print(items[i], depth+1) })
	case v.IsDict():
		keys := v.AsDict().Keys
		if p.sorted {
			keys = slices.Sorted(slices.Values(keys))
		}
		p.each("{}", len(keys), depth, func(i int) {
			p.quote(keys[i])
			p.out.WriteString(p.colon)
			p.print(v.AsDict().Data[keys[i]], depth+1)
		})
	case v.IsInt(), p.python:
		p.out.WriteString(v.String())
	case v.IsBool():
		p.out.WriteString(strconv.FormatBool(v.AsBool()))
	default:
		p.out.WriteString("null")
	}
}

func (p *printer) each(brackets string, n, depth int, item func(i int)) {
	p.out.WriteByte(brackets[0])
	for i := range n {
		if p.out.Len() > maxPrinted {
			refuse("it prints a value of more than %d bytes", maxPrinted)
		}
		if i > 0 {
			p.out.WriteString(p.comma)
		}
		p.out.WriteString(p.newline + strings.Repeat(p.indent, depth+1))
		item(i)
	}
	if n > 0 {
		p.out.WriteString(p.newline + strings.Repeat(p.indent, depth))
	}
	p.out.WriteByte(brackets[1])
}

var shortEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

// quote leaves noncharacters as they are, so that a caller can mark text with them.
func (p *printer) quote(s string) {
	quote := '"'
	if p.python && (!strings.Contains(s, "'") || strings.Contains(s, `"`)) {
		quote = '\''
	}
	p.out.WriteRune(quote)
	for _, r := range s {
		switch short := shortEscapes[r]; {
		case r == quote:
			p.out.WriteString(`\` + string(r))
		case short != "" && (!p.python || r != '\b' && r != '\f'):
			p.out.WriteString(short)
		case !p.python && r >= ' ', unicode.IsPrint(r), unicode.Is(unicode.Noncharacter_Code_Point, r):
			p.out.WriteRune(r)
		case p.python && r <= 0xff:
			fmt.Fprintf(&p.out, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&p.out, `\u%04x`, r)
		default:
			fmt.Fprintf(&p.out, `\U%08x`, r)
		}
	}
	p.out.WriteRune(quote)
}

func formatFloat(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
