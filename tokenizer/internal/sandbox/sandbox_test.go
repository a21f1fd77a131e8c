package sandbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(source string) (string, error) {
	p, err := Compile(source)
	if err != nil {
		return "", err
	}
	return p.Run(nil, 1<<20)
}

// The results are those of jinja2 with trim_blocks and lstrip_blocks.
var meanings = map[string]string{
	"a\n": "a",
	"\ufeffa\r\n  {% if true %}\r\n  b\r\n  {% endif %}\r\nc":                                                     "a\n  b\nc",
	"{% if true %}{{ 1 }}\n{% endif %}":                                                                           "1\n",
	"a {{ 1 }}{{- 2 -}}{{ 3 }} b":                                                                                 "a 123 b",
	"a\n {#- x -#}\n b\n {# y #}\nc":                                                                              "ab\nc",
	"  {%+ if true +%}\na{% endif %}":                                                                             "  \na",
	`{{ 'a\r\u00e9\'' "\"}}" '\d' }}`:                                                                             "a\ré'\"}}\\d",
	"{% raw %}{{ a }}{% if %}{% endraw %}":                                                                        "{{ a }}{% if %}",
	"{{ 2 + 7 // 2 * 3 - -1 }} {{ '=' * 3 }} {{ 1.5 * 3 }}":                                                       "12 === 4.5",
	"{{ {'a': {'b': [1, 2, 3]}}.a['b'][::-1][1:] | join('+') }}":                                                  "2+1",
	"{{ 'y' if 1 is not none and 2 not in (1,) and true is sameas true else 'n' }}":                               "y",
	"{% for k, v in {'a': 1, 'b': 0}.items() if v is defined %}{{ k }}{{ loop.index }}{% endfor %}":               "a1b2",
	"{% set n = namespace(v=1) %}{% macro f(x, by=2) %}{% set x.v = x.v + by %}{% endmacro %}{{ f(n) }}{{ n.v }}": "3",
	"{% set s %} a {% endset %}{{ s | trim }}{% if false %}{{ s | nonesuch }}{% endif %}":                         "a",
}

func TestValuesArePrintedAndStrippedAsInPython(t *testing.T) {
	for _, c := range [][2]string{
		{`{{ {'b': ['<', 2.0, none], 'a': {}} | tojson(indent=1) }}`, "{\n \"b\": [\n  \"<\",\n  2.0,\n  null\n ],\n \"a\": {}\n}"},
		{`{{ {'b': 1, 'a': '\x01é'} | tojson(sort_keys=true, separators=(',', ':')) }}`, `{"a":"\u0001é","b":1}`},
		{`{{ ["it's", 'a\n\u00a0', true, none] | string }}`, `["it's", 'a\n\xa0', True, None]`},
		{`{{ '\x1fa\x1c'.strip() }}{{ '\x1fb ' | trim }}{{ '..c' | trim('.') }}`, "abc"},
	} {
		got, err := run(c[0])
		assert.NoError(t, err, c[0])
		assert.Equal(t, c[1], got)
	}
	p, err := Compile("{{ " + strings.Repeat("[", 44) + "range(100)" + strings.Repeat("]", 44) + " | tojson(indent=3500) }}")
	require.NoError(t, err)
	_, err = p.Run(nil, 1<<30)
	assert.ErrorContains(t, err, "it prints a value of more than")
}

func TestRewritingKeepsTheMeaning(t *testing.T) {
	for source, want := range meanings {
		got, err := run(source)
		assert.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

const tooMuch, big = "far more work", "{% set s = 'a' * 50000 %}"

var refusals = map[string]string{
	"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                        "calls nest",
	"{% macro f(a=f()) %}{% endmacro %}{{ f() }}":                                            "calls nest",
	"{% macro f(a) %}{{ a | f }}{% endmacro %}{{ 1 | f }}":                                   `filter "f"`,
	"{% macro f(n) %}{% if n %}{{ f(n-1) }}{{ f(n-1) }}{% endif %}{% endmacro %}{{ f(40) }}": tooMuch,
	"{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}":      tooMuch,
	"{% set l = [] %}{{ l ~ l.append(l) }}{{ l }}":                                           "values nest",
	"{% set n = namespace() %}{% set n.n = n %}{{ n == n }}":                                 "values nest",
	"{% set s = 'a' %}" + strings.Repeat("{% set s = s ~ s %}", 60):                          tooMuch,
	"{% set l = 1 %}" + strings.Repeat("{% set l = [l, l] %}", 40):                           tooMuch,
	"{{ range(99999999999) }}":                                                               tooMuch,
	"{{ 'a' * 99999999999 }}":                                                                tooMuch,
	"{{ [1][0:99999999999999:2] }}":                                                          tooMuch,
	"{{ 'a' | indent('99999999999') }}":                                                      tooMuch,
	"{{ [1] | tojson(indent=99999999999) }}":                                                 tooMuch,
	big + "{{ s | replace('a', s) }}":                                                        tooMuch,
	big + "{% set f = s.replace %}{{ ''[0] }}{{ f('', s) }}":                                 tooMuch,
	big + "{{ range(9999) | join(s) }}":                                                      tooMuch,
	"{% set __touch = 1 %}":                                                                  "cannot hold",
	"{% include 'x' %}":                                                                      `"include" is not supported`,
	"{{ [1] | select }}":                                                                     "out of range",
	"{{ 'a }}":                                                                               "not closed",
	"\n\n{% endif %}":                                                                        "endif",
	"{{" + strings.Repeat("(", 500) + "}}":                                                   "brackets nest",
	"{{" + strings.Repeat("not ", 5000) + "1 }}":                                             "more than 1024 words",
	strings.Repeat("{% if 1 %}", 500):                                                        "blocks nest",
	strings.Repeat("{##}", 9000):                                                             "more than 8192 tags",
	strings.Repeat("a", maxSource+1):                                                         "the limit is 262144",
}

func TestHostileTemplatesAreStopped(t *testing.T) {
	for source, want := range refusals {
		_, err := run(source)
		assert.ErrorContains(t, err, want, "%.100s", source)
	}
}

func FuzzRun(f *testing.F) {
	for _, table := range []map[string]string{meanings, refusals} {
		for source := range table {
			f.Add(source[:min(len(source), 500)])
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		out, _ := run(source)
		assert.LessOrEqual(t, len(out), 4<<20)
	})
}
