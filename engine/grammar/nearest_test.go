package grammar_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/grammar"
)

func TestNearestKeepsAllButWhatNoGrammarCanHonour(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	either := `{"anyOf":[{"minLength":1},{"minLength":2}]}`
	for _, c := range []struct {
		schema                string
		unenforced, good, bad []string
	}{
		{`{"type":"array","items":{"type":"string"},"uniqueItems":true,"maxItems":2}`, list("uniqueItems"), list(`["a"]`),
			list(`[1]`, `["a","b","c"]`)},
		{`{"type":"object","propertyNames":{"type":"string"},"not":{}}`, list("not", "propertyNames"), list(`{"a":1}`), list(`1`)},
		{`{"type":"integer","format":"int32"}`, nil, list(`2147483647`, `-2147483648`), list(`2147483648`, `1.5`)},
		{`{"type":"string","format":"binary","maxLength":1}`, list("format"), list(`"a"`), list(`"ab"`)},
		{`{"nullable":true,"type":"string"}`, nil, list(`"a"`, `null`), list(`1`)},
		{`{"type":"string","pattern":"^(?!x)[a-z]+$","minLength":2}`, list("pattern"), list(`"ab"`), list(`"a"`)},
		{`{"type":"string","pattern":"^a","format":"email"}`, list("format"), list(`"ab"`), list(`"b"`)},
		{`{"type":"number","minimum":1,"exclusiveMinimum":true,"multipleOf":0.5}`, list("exclusiveMinimum", "multipleOf"),
			list(`1.5`), list(`0`)},
		{`{"oneOf":[{"type":"integer"},{"type":"number"}]}`, list("oneOf"), list(`1.5`), list(`"a"`)},
		{`{"properties":{"a":{"type":"null"}},"minProperties":1}`, list("minProperties"), list(`{"a":null}`),
			list(`{"a":1}`, `{"b":null}`)},
		{`{"properties":{"a":{"$ref":"other.json"},"b":{"type":"null","required":true}}}`, list("$ref", "required"),
			list(`{"a":1}`), list(`{"b":1}`)},
		{`{"type":"string","allOf":[` + repeated(either, 12) + `]}`, list("allOf"), list(`"ab"`), list(`1`)},
		{`{"type":"string","$ref":"#"}`, list("$ref"), list(`"a"`), list(`1`)},
	} {
		g, err := grammar.Nearest([]byte(c.schema))
		require.NoError(t, err, c.schema)
		assert.Equal(t, c.unenforced, g.Unenforced(), c.schema)
		for _, text := range c.good {
			assert.True(t, accepts(t, g, r, []byte(text)), "%s %s", c.schema, text)
		}
		for _, text := range c.bad {
			assert.False(t, accepts(t, g, r, []byte(text)), "%s %s", c.schema, text)
		}
	}
	_, err := grammar.Nearest([]byte(`{"type":`))
	require.ErrorContains(t, err, "not JSON")
}

func TestBytesIsNoLessThanWhatAGrammarHolds(t *testing.T) {
	held := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	var properties, options string
	for i := range 3000 {
		properties += fmt.Sprintf(`"p%d":{"maxLength":%[1]d},`, i)
		options += fmt.Sprintf(`"option %d",`, i)
	}
	for _, schema := range []string{
		`{"properties":{` + properties + `"z":{}}}`, `{"enum":[` + options + `1]}`, `{"type":"string","pattern":"a[ab]{9}$"}`,
	} {
		before := held()
		g := mustSchema(t, schema)
		assert.LessOrEqual(t, held()-before, g.Bytes(), "%.40s", schema)
		runtime.KeepAlive(g)
	}
}
