package grammar_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/grammar"
)

func mustSchema(t testing.TB, schema string) *grammar.Grammar {
	g, err := grammar.Schema([]byte(schema))
	require.NoError(t, err, schema)
	return g
}

func list(texts ...string) []string { return texts }

// Two kinds of node that differ only in their last property: a parser that kept
// a stack for each reading would double its work at every level.
const ambiguous = `{"anyOf":[{"type":"null"},
	{"properties":{"left":{"$ref":"#"},"op":{"const":"+"}},"required":["left","op"]},
	{"properties":{"left":{"$ref":"#"},"op":{"const":"*"}},"required":["left","op"]}]}`

var cases = []struct {
	name, schema string
	good, bad    []string
}{
	{"any", `{}`,
		list(`null`, `-1.5e+10`, `"a"`, `[1, [true,{}], "x"]`, `{"a": {"a":1}, "b":[]}`, strings.Repeat("[", 64)+strings.Repeat("]", 64)),
		list(``, ` 1`, `1 `, `[1,]`, `[ 1]`, `[1,  2]`, `01`, `1.`, `1e100`, `{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `1,2`,
			strings.Repeat("[", 65)+strings.Repeat("]", 65))},
	{"string", `{"type":"string"}`,
		list(`""`, `"é日本😀"`, `"\"\\\/\b\f\n\r\t"`, `"\u00E9\ud83d\ude00\ud7ff\ue000"`, "\"\U0010FFFF\""),
		list("\"\n\"", `"\x"`, `"\ud83d"`, `"\ude00"`, `"\ud83d\u0041"`, "\"\xC0\x80\"", "\"\xE0\x9F\xBF\"", "\"\xED\xA0\x80\"",
			"\"\xF4\x90\x80\x80\"", "\"\xC3\"")},
	{"length", `{"type":"string","minLength":2,"maxLength":3}`,
		list(`"ab"`, `"😀😀😀"`, `"\n\ud83d\ude00\u0041"`), list(`"é"`, `"abcd"`, `"\ud83d\ude00"`)},
	{"pattern", `{"type":"string","pattern":"^(?i:k)-(é😀)+\\d?$","minLength":5,"maxLength":6}`,
		list(`"k-é😀1"`, `"K-\u00e9\ud83d\ude00é😀"`), list(`"k-é😀"`, `"k-é😀é😀1"`, `"x-é😀1"`)},
	{"unanchored pattern", `{"type":"string","pattern":"ab","maxLength":4}`, list(`"ab"`, `"xaby"`), list(`"ba"`, `"xxxab"`)},
	{"date-time", `{"type":"string","format":"date-time"}`,
		list(`"2024-02-29T23:59:59Z"`, `"1999-12-31T00:00:00.5+05:30"`), list(`"2023-02-29T00:00:00Z"`, `"2024-01-01T24:00:00Z"`)},
	{"integer", `{"type":"integer"}`,
		list(`0`, `-9223372036854775808`, `9999999999999999999`), list(`-0`, `1.5`, `1e3`, `10000000000000000000`)},
	{"probability", `{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`,
		list(`0.5`, `0.0000000000000000001`, `0.999999999999999`), list(`0`, `0.0`, `1`, `1.0`, `0.9999999999999999999`, `0.5e1`, `-0.5`)},
	{"types", `{"type":["boolean","null"]}`, list(`true`, `false`, `null`), list(`0`, `tru`)},
	{"enum", `{"enum":[1,12,"a\"b","é",null,{"k":[1,2]},[]]}`,
		list(`1`, `12`, `"a\"b"`, `"é"`, `{"k": [1, 2]}`, `[]`), list(`2`, `121`, `{"k":[1]}`, `{}`, `[1]`)},
	{"narrowed enum", `{"type":"string","maxLength":1,"enum":["a","bc",3]}`, list(`"a"`), list(`"bc"`, `3`)},
	{"array", `{"type":"array","items":{"enum":[1,12]},"minItems":1,"maxItems":3}`,
		list(`[1]`, `[12, 1,12]`), list(`[]`, `[1,1,1,1]`)},
	{"tuple", `{"type":"array","prefixItems":[{"type":"string"},{"type":"integer"}],"items":false}`,
		list(`[]`, `["a"]`, `["a", 1]`), list(`[1]`, `["a",1,2]`)},
	{"object", `{"type":"object","properties":{"z":{"type":"null"},"ab":{"type":"integer"},"a":{"type":"boolean"},"no":false,"q\"é":{}},"required":["ab"]}`,
		list(`{"ab":1}`, `{"z":null,"ab": 1, "a":true,"q\"é":[]}`),
		list(`{}`, `{"a":true}`, `{"ab":1,"z":null}`, `{"ab":1,"x":1}`, `{"ab":1,"no":1}`, `{"ab":1,"ab":1}`, `{"ab" :1}`)},
	{"no arguments", `{"type":"object","properties":{}}`, list(`{}`), list(`{"a":1}`)},
	{"other properties", `{"type":"object","properties":{"a":{"type":"null"},"b":{"type":"null"}},"required":["a"],"additionalProperties":{"type":"integer"}}`,
		list(`{"a":null}`, `{"a":null,"b":null,"aa":1,"":2}`, `{"a":null,"bb":1}`),
		list(`{"x":1}`, `{"a":null,"b":1}`, `{"a":null,"\u0062":1}`, `{"a":null,"x":1,"a":1}`, `{"a":null,"x":null}`)},
	{"map", `{"type":"object","additionalProperties":{"type":"boolean"},"minProperties":1,"maxProperties":2}`,
		list(`{"x":true}`, `{"x":true,"y":false}`), list(`{}`, `{"x":true,"y":true,"z":true}`)},
	{"tree", `{"$ref":"#/$defs/a~1b%20c","description":"x","$defs":{"a/b c":{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/a~1b%20c"}}},"required":["kids"],"additionalProperties":false}}}`,
		list(`{"kids":[]}`, `{"kids":[{"kids":[{"kids":[]}]},{"kids":[]}]}`), list(`{"kids":[{}]}`)},
	{"ambiguous", ambiguous,
		list(strings.Repeat(`{"left":`, 60) + "null" + strings.Repeat(`,"op":"+"},"op":"*"}`, 30)), list(`{"left":null,"op":"-"}`, `7`)},
	{"branches stay apart", `{"anyOf":[{"type":"array","items":{"type":"integer"}},{"type":"array","items":{"type":"string"}}]}`,
		list(`[1,2]`, `["a","b"]`), list(`[1,"a"]`, `["a",1]`)},
	{"keywords beside anyOf", `{"anyOf":[{"type":"integer"},{"type":"null"}],"minimum":5,"allOf":[{"maximum":6}]}`,
		list(`5`, `6`, `null`), list(`4`, `7`)},
	{"pydantic", `{"$defs":{
		"Cat":{"properties":{"kind":{"const":"cat","default":"cat","title":"Kind","type":"string"},"lives":{"maximum":9,"minimum":1,"type":"integer"}},"required":["lives"],"title":"Cat","type":"object"},
		"Dog":{"properties":{"kind":{"const":"dog","default":"dog","title":"Kind","type":"string"},"lives":{"type":"integer"}},"title":"Dog","type":"object"}},
		"properties":{"pet":{"discriminator":{"mapping":{"cat":"#/$defs/Cat","dog":"#/$defs/Dog"},"propertyName":"kind"},"oneOf":[{"$ref":"#/$defs/Cat"},{"$ref":"#/$defs/Dog"}],"title":"Pet"},
		"note":{"anyOf":[{"maxLength":5,"type":"string"},{"type":"null"}],"default":null}},"required":["pet"],"title":"Owner","type":"object"}`,
		list(`{"pet":{"kind":"cat","lives":9}}`, `{"pet": {"kind": "dog"}, "note": null}`),
		list(`{"pet":{"lives":1}}`, `{"pet":{"kind":"cat","lives":10}}`)},
}

func TestSchemaAcceptsAndRefusesDocuments(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 9))
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g, validate := mustSchema(t, "\uFEFF"+c.schema+"\r\n"), validator(t, c.schema)
			for _, text := range c.good {
				if c.schema != ambiguous { // which takes the validator exponential time
					assert.NoError(t, validate([]byte(text)), text)
				}
				assert.True(t, accepts(t, g, r, []byte(text)), text)
			}
			for _, text := range c.bad {
				assert.False(t, accepts(t, g, r, []byte(text)), text)
			}
		})
	}
}

func TestBoundsAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(10, 11))
	hundredths := func(n int) string { return strconv.FormatFloat(float64(n)/100, 'f', -1, 64) }
	for range 100 {
		low := (r.IntN(500) - 250) * []int{1, 10, 100}[r.IntN(3)]
		high := low + 400 + 100*r.IntN(3)*r.IntN(100)
		schema := fmt.Sprintf(`{%s,%q:%s,%q:%s}`,
			[]string{`"type":"number"`, `"type":"integer"`, `"type":"integer","multipleOf":3`}[r.IntN(3)],
			[]string{"minimum", "exclusiveMinimum"}[r.IntN(2)], hundredths(low),
			[]string{"maximum", "exclusiveMaximum"}[r.IntN(2)], hundredths(high))
		g, validate := mustSchema(t, schema), validator(t, schema)
		for _, near := range []int{low, high, 0, low / 100 * 100, high / 100 * 100} {
			for _, offset := range []int{-200, -100, -10, -1, 0, 1, 10, 100, 200} {
				text := []byte(hundredths(near + offset))
				require.Equal(t, validate(text) == nil, accepts(t, g, r, text), "%s\n%s", schema, text)
			}
		}
		checkWalks(t, g, schema, r, 10)
	}
}

func TestDatesAreThoseOfTheCalendar(t *testing.T) {
	g := mustSchema(t, `{"type":"string","format":"date"}`)
	for _, year := range []int{4, 1900, 1996, 2000, 2023, 2024, 2100} {
		for monthDay := range 14 * 33 {
			date := fmt.Sprintf("%04d-%02d-%02d", year, monthDay/33, monthDay%33)
			_, err := time.Parse(time.DateOnly, date)
			require.Equal(t, err == nil, g.Start().Allows([]byte(`"`+date+`"`)), date)
		}
	}
}

func TestRecursionStopsWhereItCanStillClose(t *testing.T) {
	s := mustSchema(t, `{"type":"object","required":["end"],"properties":{"next":{"$ref":"#"},"end":{"const":[[]]}}}`).Start()
	depth := 1
	for s.Accept([]byte(`{"next":`)) {
		depth++
	}
	assert.Equal(t, 62, depth, "the last object holds two arrays")
	assert.False(t, s.Allows([]byte(`{"n`)))
	require.True(t, s.Accept([]byte(`{"end":[[]]}`+strings.Repeat(`,"end":[[]]}`, depth-1))))
	assert.True(t, s.Complete() && s.Closed())
}

func repeated(item string, n int) string { return strings.Repeat(item+",", n-1) + item }

var refusals = []struct{ schema, want string }{
	{``, "not JSON"},
	{`{} {}`, "not JSON"},
	{"{\"title\":\"\xE9\"}", "not UTF-8"},
	{`[]`, "must be an object"},
	{`{"type":"string","type":"null"}`, `"type" at "#" is given twice`},
	{`{"type":"str"}`, `"type" at "#" must be`},
	{`{"properties":{"a":{"not":{}}}}`, `"not" at "#/properties/a" is not a supported keyword`},
	{`{"if":{}}`, `"if"`},
	{`{"patternProperties":{}}`, `"patternProperties"`},
	{`{"nullable":true}`, `"nullable"`},
	{`{"items":{"$id":"x"}}`, `"$id"`},
	{`{"items":[{}]}`, `"items"`},
	{`{"uniqueItems":true}`, `"uniqueItems"`},
	{`{"multipleOf":0.1}`, `"multipleOf"`},
	{`{"format":"binary"}`, `"format" at "#" is "binary"`},
	{`{"pattern":"(?=a)"}`, `"pattern"`},
	{`{"pattern":"\\bx"}`, `"pattern"`},
	{`{"pattern":"a","format":"date"}`, `"format"`},
	{`{"required":["a"],"minProperties":2}`, `"minProperties"`},
	{`{"required":"a"}`, `"required" at "#" must be an array`},
	{`{"minItems":-1}`, `"minItems"`},
	{`{"exclusiveMinimum":true}`, `"exclusiveMinimum" at "#" must be a number`},
	{`{"maximum":1e999999999}`, `"maximum"`},
	{`{"anyOf":[]}`, `"anyOf"`},
	{`{"$ref":"other.json"}`, `"$ref"`},
	{`{"$ref":"#/$defs/missing"}`, `"$ref"`},
	{`{"anyOf":[{"$ref":"#"},{}]}`, "defined as itself"},
	{`{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `"oneOf"`},
	{`{"type":"object","oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, `"oneOf"`},
	{`false`, "no value meets it"},
	{`{"type":"integer","minimum":0.2,"maximum":0.8}`, "no value meets it"},
	{`{"type":"string","pattern":"^(aa)*$","minLength":3,"maxLength":3}`, "no value meets it"},
	{`{"type":"object","properties":{"a":{"$ref":"#"}},"required":["a"]}`, "no value meets it"},
	{`{"title":"` + strings.Repeat("x", 1<<20) + `"}`, "the limit is 1048576"},
	{strings.Repeat(`{"items":`, 129) + "true" + strings.Repeat("}", 129), "nests more than 128"},
	{`{"allOf":[` + repeated(`{"anyOf":[{},{}]}`, 40) + `]}`, "more than 256 alternatives"},
	{`{"allOf":[` + repeated(`{}`, 20000) + `]}`, "too complex"},
	{`{"pattern":"a[ab]{30}$"}`, "too"},
}

func TestSchemaRefusesByName(t *testing.T) {
	for _, c := range refusals {
		_, err := grammar.Schema([]byte(c.schema))
		assert.ErrorContains(t, err, c.want, "%.100s", c.schema)
	}
}

func TestLargeSchemasAreWithinTheLimits(t *testing.T) {
	var properties, values, branches []string
	for i := range 5000 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"anyOf":[{"type":"number","minimum":%d},{"type":"null"}]}`, i, i))
		values = append(values, fmt.Sprintf(`"value %d"`, i))
	}
	for i := range 200 {
		branches = append(branches, fmt.Sprintf(`{"type":"object","properties":{"id":{"type":"string"},"tool":{"const":"t%d"}},"required":["id","tool"]}`, i))
	}
	for schema, text := range map[string]string{
		`{"properties":{` + strings.Join(properties, ",") + `}}`: `{"p7":7,"p4999":null}`,
		`{"enum":[` + strings.Join(values, ",") + `]}`:           `"value 4321"`,
		`{"oneOf":[` + strings.Join(branches, ",") + `]}`:        `{"id":"","tool":"t199"}`,
		`{"type":"string","pattern":"^[\\p{L} ]{1,255}$"}`:       `"Ζωή ß"`,
	} {
		g, err := grammar.Schema([]byte(schema))
		require.NoError(t, err, text)
		assert.True(t, g.Start().Allows([]byte(text)), text)
	}
}

func TestAllowsDoesNotAllocate(t *testing.T) {
	s := mustSchema(t, `{"properties":{"a":{"type":"array"},"b":{"type":"number"}}}`).Start()
	require.True(t, s.Accept([]byte(`{"a":["x`)))
	token := []byte(`y",[1]], "b":1.5}`)
	require.True(t, s.Allows(token))
	assert.Zero(t, testing.AllocsPerRun(10, func() { s.Allows(token) }))
}

// BenchmarkStep asks about a synthetic vocabulary of 49,152 words, as one decoding step may.
func BenchmarkStep(b *testing.B) {
	r := rand.New(rand.NewPCG(12, 13))
	vocabulary, words := make([][]byte, 49152), make([]string, 49152)
	for i := range vocabulary {
		for range 2 + r.IntN(8) {
			words[i] += string(rune('a' + r.IntN(26)))
		}
		vocabulary[i] = []byte(" " + words[i])[r.IntN(2):]
	}
	object := mustSchema(b, `{"properties":{"name":{"type":"string"},"age":{"type":"integer"}}}`)
	for _, c := range []struct {
		name    string
		grammar *grammar.Grammar
		prefix  string
	}{
		{"key", object, `{"`},
		{"string", object, `{"name":"a`},
		{"excerpt", grammar.Excerpt(strings.Join(words[:2000], " ")), words[0]},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s := c.grammar.Start()
				s.Accept([]byte(c.prefix))
				for _, token := range vocabulary {
					s.Allows(token)
				}
			}
		})
	}
}

func ExampleSchema() {
	g, err := grammar.Schema(json.RawMessage(`{"properties":{"age":{"type":"integer","maximum":120}},"required":["age"]}`))
	if err != nil {
		panic(err)
	}
	s := g.Start()
	s.Accept([]byte(`{"age": 12`))
	fmt.Println(s.Allows([]byte("0")), s.Allows([]byte("1")), s.Complete())
	s.Accept([]byte("}"))
	fmt.Println(s.Complete(), s.Closed())
	// Output:
	// true false false
	// true true
}
