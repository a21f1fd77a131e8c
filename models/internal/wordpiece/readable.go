package wordpiece

import (
	"strings"
	"unicode"
)

// Readable reports whether at most a third of a query's words are unknown to the vocabulary or in
// another script than Latin. The model learnt from English, and its logits for such words are noise.
// Numbers and punctuation count for neither side.
func (t *Tokenizer) Readable(query string) bool {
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
