package rerank

import (
	"strings"
	"unicode"

	"github.com/divkv/divkv/tokenizer/wordpiece"
)

// readable reports whether at most a third of a query's words are unknown to the vocabulary or in
// another script than Latin. The model learnt from English, and its logits for such words are noise.
// Numbers and punctuation count for neither side.
func readable(t *wordpiece.Tokenizer, query string) bool {
	otherScript := func(r rune) bool { return unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r) }
	var plain, foreign int
	for word := range t.Words(query) {
		switch {
		case strings.ContainsFunc(word, otherScript) || !t.Knows(word):
			foreign++
		case strings.ContainsFunc(word, unicode.IsLetter):
			plain++
		}
	}
	return 2*foreign <= plain
}
