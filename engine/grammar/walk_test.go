package grammar_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/grammar"
)

// walk writes a random text. After free bytes it makes for the end, and it gives
// up, returning false, after 4,000. It fails the test at a dead end.
func walk(t testing.TB, g *grammar.Grammar, r *rand.Rand, free int) ([]byte, bool) {
	const likely = `"",,]}{[:\\\\uuddD8c-.0019e tfn`
	s, text := g.Start(), []byte(nil)
	for len(text) < 4000 {
		late := len(text) >= free
		if s.Complete() && (late || s.Closed() || r.IntN(8) == 0) {
			return text, true
		}
		var tries []byte
		if late && r.IntN(8) > 0 {
			tries = []byte([]string{`}],"`, `"}],`}[r.IntN(2)])
		} else if r.IntN(3) > 0 {
			tries = []byte{likely[r.IntN(len(likely))], likely[r.IntN(len(likely))], likely[r.IntN(len(likely))]}
		}
		first, stride := byte(r.Uint32()), byte(r.Uint32())|1
		next, found := byte(0), false
		for i := 0; i < len(tries)+256 && !found; i++ {
			if next = first + byte(i)*stride; i < len(tries) {
				next = tries[i]
			}
			found = s.Allows([]byte{next})
		}
		if !found || !s.Accept([]byte{next}) {
			t.Fatalf("dead end after %q", text)
		}
		text = append(text, next)
	}
	return text, false
}

func validator(t testing.TB, schema string) func(text []byte) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	require.NoError(t, err)
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	require.NoError(t, c.AddResource("mem:schema", document))
	compiled, err := c.Compile("mem:schema")
	require.NoError(t, err, schema)
	return func(text []byte) error {
		if !utf8.Valid(text) || !json.Valid(text) {
			return fmt.Errorf("not JSON in UTF-8")
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

// accepts feeds text in random tokens, asking about others on the way, which must change nothing.
func accepts(t testing.TB, g *grammar.Grammar, r *rand.Rand, text []byte) bool {
	s := g.Start()
	for rest := text; len(rest) > 0; {
		token := rest[:1+r.IntN(min(len(rest), 9))]
		s.Allows(rest)
		if spoiled := append(bytes.Clone(token), 0xFF, 0); s.Accept(spoiled) {
			t.Fatalf("accepted %q", spoiled)
		}
		allowed := s.Allows(token)
		if s.Accept(token) != allowed {
			t.Fatalf("Allows and Accept differ on %q in %q", token, text)
		}
		if !allowed {
			return false
		}
		rest = rest[len(token):]
	}
	return s.Complete()
}

func checkWalks(t *testing.T, g *grammar.Grammar, schema string, r *rand.Rand, walks int) {
	validate := validator(t, schema)
	for range walks {
		text, ended := walk(t, g, r, r.IntN(120))
		require.True(t, ended, "%s\nnever ends: %.200q", schema, text)
		require.NoError(t, validate(text), "%s\n%q", schema, text)
		require.True(t, accepts(t, g, r, text), "%s\n%q", schema, text)
	}
}

func TestWalksAreValid(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			checkWalks(t, mustSchema(t, c.schema), c.schema, rand.New(rand.NewPCG(1, 2)), 100)
		})
	}
}

func TestWalksHaveTheirFormat(t *testing.T) {
	for _, format := range strings.Fields("date time date-time duration email hostname ipv4 ipv6 uri uuid") {
		schema := fmt.Sprintf(`{"type":"string","format":%q}`, format)
		checkWalks(t, mustSchema(t, schema), schema, rand.New(rand.NewPCG(3, 4)), 100)
	}
}

// randomSchema mixes keywords freely, so that many results contradict themselves in part.
func randomSchema(r *rand.Rand, depth int) string {
	one := func(options ...string) string { return options[r.IntN(len(options))] }
	number := func() string { return one("-100", "-1.5", "-1", "0", "0.001", "1", "2.0", "9", "10", "12.75", "1e3") }
	constant := func() string {
		return one(number(), "null", "true", `""`, `"a"`, `"ab"`, `"é\n"`, "[]", `[1,"a"]`, "{}", `{"b":1,"a":null}`, `{"a":1}`)
	}
	sub := func() string {
		if depth == 0 || r.IntN(6) == 0 {
			return one("true", "false", `{"type":"integer"}`, `{"$ref":"#"}`, `{"const":`+constant()+`}`)
		}
		return randomSchema(r, depth-1)
	}
	count := func() string { return one("0", "1", "2", "3") }
	keywords := []func() string{
		func() string { return `"enum":[` + constant() + `,` + one(`7`, `"x"`, `[[]]`) + `]` },
		func() string { return one(`"minimum":`, `"exclusiveMinimum":`) + number() },
		func() string { return one(`"maximum":`, `"exclusiveMaximum":`) + number() },
		func() string { return `"multipleOf":` + one("2", "7", "10") },
		func() string { return `"minLength":` + count() },
		func() string { return `"maxLength":` + count() },
		func() string { return `"pattern":` + one(`"^(ab)*$"`, `"^a|0$"`, `"^[é😀]+$"`) },
		func() string { return `"minItems":` + count() },
		func() string { return `"maxItems":` + count() },
		func() string { return `"items":` + sub() },
		func() string { return `"prefixItems":[` + sub() + `,` + sub() + `]` },
		func() string { return `"properties":{"a":` + sub() + `,"ab":` + sub() + `,"b":` + sub() + `}` },
		func() string { return `"required":` + one(`["a"]`, `["b","a"]`, `["c"]`) },
		func() string { return `"additionalProperties":` + sub() },
		func() string { return `"anyOf":[` + sub() + `,` + sub() + `]` },
		func() string { return `"oneOf":[` + sub() + `,` + sub() + `]` },
		func() string { return `"allOf":[` + sub() + `,` + sub() + `]` },
	}
	var parts []string
	if r.IntN(3) > 0 {
		parts = []string{`"type":` + one(`"object"`, `"array"`, `"string"`, `"integer"`, `"number"`, `["null","object","integer"]`)}
	}
	for _, i := range r.Perm(len(keywords))[:r.IntN(6)] {
		parts = append(parts, keywords[i]())
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestWalksOfRandomSchemasAreValid(t *testing.T) {
	const schemas = 1500
	compiled := 0
	for seed := range uint64(schemas) {
		r := rand.New(rand.NewPCG(seed, 5))
		schema := randomSchema(r, 2)
		g, err := grammar.Schema([]byte(schema))
		if err != nil {
			require.Regexp(t, `no value meets|as itself|may match together|beside another pattern|alternatives|too complex`,
				err.Error(), schema)
			continue
		}
		compiled++
		checkWalks(t, g, schema, r, 5)
	}
	require.Greater(t, compiled, schemas/2)
}

func FuzzSchema(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.schema))
	}
	for _, c := range refusals {
		if len(c.schema) < 500 {
			f.Add([]byte(c.schema))
		}
	}
	f.Fuzz(func(t *testing.T, schema []byte) {
		g, err := grammar.Schema(schema)
		if err != nil {
			return
		}
		if text, ended := walk(t, g, rand.New(rand.NewPCG(6, 7)), 40); ended {
			require.True(t, json.Valid(text) && utf8.Valid(text), "%q", text)
		}
	})
}
