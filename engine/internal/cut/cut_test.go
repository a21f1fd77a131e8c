package cut

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

func words(s string) int { return len(strings.Fields(s)) }

func texts(spans []record.Span) []string {
	var all []string
	for _, span := range spans {
		all = append(all, span.Text)
	}
	return all
}

func TestCutPrefersTheBestEdge(t *testing.T) {
	runes := utf8.RuneCountInString
	for _, c := range []struct {
		name, text string
		target     int
		count      func(string) int
		want       []string
	}{
		{"nothing", " \n\t", 8, words, nil},
		{"all that fits", "\none two.\n\nThree four.\n", 8, words, []string{"one two.\n\nThree four."}},
		{"paragraph", "a b c d.\n\nE f g. H i j.", 8, words, []string{"a b c d.", "E f g. H i j."}},
		{"paragraph with CRLF", "a b c d.\r\n\r\nE f g. H i j.", 8, words, []string{"a b c d.", "E f g. H i j."}},
		{"not after a heading alone", "Title\n\na b c d. E f g h.", 8, words, []string{"Title\n\na b c d.", "E f g h."}},
		{"sentence", "a b c d. E f\ng h i", 8, words, []string{"a b c d.", "E f\ng h i"}},
		{"closing quote", "a b c “d?” E f g h i", 8, words, []string{"a b c “d?”", "E f g h i"}},
		{"not after a title", "a b c d. E Mrs. Gow f g", 8, words, []string{"a b c d.", "E Mrs. Gow f g"}},
		{"line", "a b c d e\nf g h i j", 8, words, []string{"a b c d e", "f g h i j"}},
		{"word", "aa bb cc dd", 2, words, []string{"aa bb", "cc dd"}},
		{"Chinese", "他说：“灯亮了。”船回到了港口。", 12, runes, []string{"他说：“灯亮了。”", "船回到了港口。"}},
		{"Hindi", "यह घर है। वह एक नाव है।", 5, words, []string{"यह घर है।", "वह एक नाव है।"}},
		{"character", "abcdefgh", 4, runes, []string{"abcd", "efgh"}},
		{"characters over the target", "a😀", 1, func(s string) int { return len(s) }, []string{"a", "😀"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, texts(Spans(c.text, c.target, c.count)))
		})
	}
}

func TestCutLosesNothingAndKeepsToTheTarget(t *testing.T) {
	pieces := []string{
		"a", "word", "Word", " ", " ", " ", ". ", "?” ", "\n", "\r\n", "\n\n", "\t", "\f", "\u00a0", "\u2029",
		"灯塔", "。", "”", "ภาษา", "e\u0301", "😀", "\xff", "\x00", strings.Repeat("x", 300), strings.Repeat(" ", 1100),
	}
	count := func(s string) int { return len(s) }
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 0))
		length, target := rng.IntN(120), 1<<rng.IntN(11)-1
		if seed == 0 {
			length, target = 10*partsPerBatch, 256
		}
		var b strings.Builder
		for range length {
			b.WriteString(pieces[rng.IntN(len(pieces))])
		}
		text := b.String()

		end, line := 0, 1
		for _, span := range Spans(text, target, count) {
			gap := text[end:span.Start]
			first := line + strings.Count(gap, "\n")
			end, line = span.End, first+strings.Count(span.Text, "\n")
			for problem, ok := range map[string]bool{
				"skips text":        strings.TrimSpace(gap) == "",
				"is not its range":  span.Text == text[span.Start:span.End],
				"is not trimmed":    span.Text != "" && span.Text == strings.TrimSpace(span.Text),
				"splits a rune":     utf8.RuneStart(span.Text[0]),
				"is miscounted":     span.Tokens == count(span.Text),
				"is too long":       span.Tokens <= target || utf8.RuneCountInString(span.Text) == 1,
				"is on other lines": span.FirstLine == first && span.LastLine == line,
			} {
				if !ok {
					t.Fatalf("seed %d, target %d: %#v %s", seed, target, span, problem)
				}
			}
		}
		require.Empty(t, strings.TrimSpace(text[end:]), "seed %d", seed)
	}
}

func TestCutFillsSpansAndCountsEachByteAboutOnce(t *testing.T) {
	for _, unit := range []string{"The lamp was lit at six. ", "x", "灯", "word ", "a\n", "a\n\n", ". ", "。", "”"} {
		text := strings.Repeat(unit, 100_000/len(unit))
		var counted atomic.Int64
		spans := Spans(text, 256, func(s string) int {
			counted.Add(int64(len(s)))
			return (len(s) + 2) / 3
		})
		assert.Less(t, int(counted.Load()), len(text)*3/2, "%q", unit)
		assert.Less(t, len(spans), len(text)/3/128, "%q", unit)
	}
}

func BenchmarkCut(b *testing.B) {
	text := strings.Repeat("The keeper lit the lamp at six, and wrote it in\nthe log. No ship passed.\n\n", 1<<14)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Spans(text, 256, func(s string) int { return len(s) / 4 })
	}
}
