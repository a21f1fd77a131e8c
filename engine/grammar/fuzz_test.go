package grammar_test

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/grammar"
)

// FuzzPattern compares a schema's pattern with package regexp.
func FuzzPattern(f *testing.F) {
	f.Add(`^(ab)*\d{2,3}$`, "abab12")
	f.Add(`(?i)k[^é😀]|^$`, "a\u212a\n")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			return
		}
		schema, err := json.Marshal(map[string]string{"type": "string", "pattern": pattern})
		require.NoError(t, err)
		g, err := grammar.Schema(schema)
		if err != nil {
			return
		}
		quoted, err := json.Marshal(text)
		require.NoError(t, err)
		require.Equal(t, regexp.MustCompile(pattern).MatchString(text), accepts(t, g, rand.New(rand.NewPCG(8, 9)), quoted))
	})
}
