package grammar_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/divkv/divkv/engine/grammar"
)

// language lists every text of a finite grammar over the alphabet, in order, and fails at a dead end.
func language(t require.TestingT, g *grammar.Grammar, alphabet, prefix string) (texts []string) {
	s := g.Start()
	require.Equal(t, prefix != "", s.Accept([]byte(prefix)))
	if s.Complete() {
		texts = append(texts, prefix)
	}
	closed := true
	for _, b := range []byte(alphabet) {
		if s.Allows([]byte{b}) {
			closed = false
			texts = append(texts, language(t, g, alphabet, prefix+string([]byte{b}))...)
		}
	}
	require.Equal(t, closed, s.Closed())
	require.NotEmpty(t, texts, "dead end after %q", prefix)
	return texts
}

func TestChoiceIsExactlyItsOptions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := rapid.SliceOfN(rapid.StringMatching(`[ ab]{0,3}`), 1, 6).Draw(t, "options")
		require.Equal(t, slices.Compact(slices.Sorted(slices.Values(options))), language(t, grammar.Choice(options...), " ab", ""))
	})
}

func TestExcerptIsExactlyTheSubsequences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[aé]{1,2}`), 1, 6).Draw(t, "words")
		var want []string
		for subset := 1; subset < 1<<len(words); subset++ {
			var kept []string
			for i, word := range words {
				if subset>>i&1 == 1 {
					kept = append(kept, word)
				}
			}
			want = append(want, strings.Join(kept, " "))
		}
		slices.Sort(want)
		text := " " + strings.Join(words, rapid.SampledFrom([]string{" ", "\r\n", "\t ", "\u3000"}).Draw(t, "space"))
		require.Equal(t, slices.Compact(want), language(t, grammar.Excerpt(text), "\n a\xA9\xC3", ""))
	})
}

func TestNothingToChooseIsClosedAndIncomplete(t *testing.T) {
	for _, g := range []*grammar.Grammar{grammar.Choice(), grammar.Excerpt(" \n")} {
		assert.True(t, g.Start().Closed())
		assert.False(t, g.Start().Complete())
	}
}
