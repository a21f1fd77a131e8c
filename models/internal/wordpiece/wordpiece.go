// Package wordpiece is BERT's tokenizer. It knows nothing of files or models.
//
// Text never gives a special token other than the unknown one: "[SEP]" in a text is three or more
// ordinary tokens, as with split_special_tokens in transformers.
package wordpiece

import (
	"slices"
	"unicode/utf8"
)

// Tokenizer turns text into tokens, in time linear in its length. It is safe for concurrent use.
type Tokenizer struct {
	normalizer
	starts, continuations map[string]int32 // the latter without their prefix
	longestPiece          int              // bytes
	longestWord           int              // characters
	size                  int
	unknown, class, sep   int32
}

// Size returns one more than the highest token.
func (t *Tokenizer) Size() int { return t.size }

// Encode returns the tokens of a text, with none added around them.
func (t *Tokenizer) Encode(text string) []int32 {
	var tokens []int32
	for word := range t.Words(text) {
		tokens, _ = t.appendWord(tokens, word)
	}
	return tokens
}

// Knows reports whether the vocabulary can spell one of Words.
func (t *Tokenizer) Knows(word string) bool {
	_, known := t.appendWord(nil, word)
	return known
}

// appendWord takes the longest piece that fits, again and again. If none does, the whole word is unknown.
func (t *Tokenizer) appendWord(tokens []int32, word string) (_ []int32, known bool) {
	if utf8.RuneCountInString(word) > t.longestWord {
		return append(tokens, t.unknown), false
	}
	before := len(tokens)
	for pieces := t.starts; word != ""; pieces = t.continuations {
		end := min(len(word), t.longestPiece)
		for ; end > 0; end-- {
			if token, ok := pieces[word[:end]]; ok {
				tokens = append(tokens, token)
				break
			}
		}
		if end == 0 {
			return append(tokens[:before], t.unknown), false
		}
		word = word[end:]
	}
	return tokens, true
}

// Pair is two texts as a cross-encoder reads them: [CLS] first [SEP] second [SEP].
type Pair struct {
	Tokens []int32
	Second int // where the second text starts, and with it token type 1
}

// Pair joins two encoded texts in at most limit tokens, or in the three special ones if limit is
// lower. It truncates as longest_first does in transformers: the longer text loses its end, and
// both do if each needs more than half.
func (t *Tokenizer) Pair(first, second []int32, limit int) Pair {
	room := max(limit-3, 0)
	shorter, longer := &first, &second
	if len(first) > len(second) {
		shorter, longer = longer, shorter
	}
	*shorter = (*shorter)[:min(len(*shorter), room/2)]
	*longer = (*longer)[:min(len(*longer), room-len(*shorter))]
	return Pair{Tokens: slices.Concat([]int32{t.class}, first, []int32{t.sep}, second, []int32{t.sep}), Second: len(first) + 2}
}
