// Package sandbox runs a Jinja template that came with a download, in bounded time, memory and
// stack. It must not know of messages or tokens.
//
// The interpreter has no limits and no hooks, so the source is rewritten: each value passes
// through a filter that charges it to a budget. The rewriting also settles white space and string
// escapes as transformers' jinja2 does, which the interpreter does only in part.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/ardanlabs/jinja"
)

// Limits on a template. Published ones have tens of kilobytes and hundreds of tags.
const (
	maxSource = 256 << 10
	maxTags   = 8192
	maxWords  = 1024 // names, literals and operators in one tag
	maxDepth  = 48   // of blocks, of brackets, of calls and of values
)

// Program is a compiled template. It is safe for concurrent use.
type Program struct {
	template *jinja.Template
	literals map[string]jinja.Value
}

// Compile refuses a template that is malformed, too large, or uses what cannot be metered.
func Compile(source string) (_ *Program, err error) {
	defer catch(&err)
	if len(source) > maxSource {
		return nil, fmt.Errorf("it has %d bytes and the limit is %d", len(source), maxSource)
	}
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
	r := rewriter{literals: map[string]jinja.Value{}}
	template, err := jinja.Compile(r.template(strings.TrimSuffix(source, "\n")))
	if err != nil {
		return nil, err
	}
	return &Program{template: template, literals: r.literals}, nil
}

// Run renders the template, and may change the variables' values. The budget is roughly in bytes handled.
func (p *Program) Run(variables map[string]jinja.Value, budget int) (_ string, err error) {
	defer catch(&err)
	scope := maps.Clone(p.literals)
	maps.Copy(scope, variables)
	(&meter{left: float64(budget)}).install(scope)
	for name, filter := range pythonFilters {
		scope[reserved+name] = jinja.NewCallable(name, func(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
			return jinja.NewString(filter(args, named)), nil
		})
	}
	return p.template.RenderValues(scope)
}

// refuse unwinds to catch. An error would not do: the interpreter ignores those in slice bounds.
func refuse(format string, args ...any) {
	panic(fmt.Sprintf(format, args...))
}

// catch also takes the interpreter's own panics, which some ill-typed templates cause.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.New(fmt.Sprint(cause))
	}
}
