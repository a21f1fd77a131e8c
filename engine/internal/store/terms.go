package store

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// unspaced are the scripts whose words cannot be found from spaces. Korean has
// spaces, but joins its particles to the word.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

// appendTerms appends the terms of a span or a query, each followed by a space.
// A term is a folded word, or two neighbouring characters of an unspaced script.
// A change to it needs a new format, so that new queries never meet old terms.
// It holds only letters, digits and marks, so it is never FTS5 syntax.
func appendTerms(terms []byte, text string) []byte {
	for word := range strings.FieldsFuncSeq(text, separates) {
		if isASCII(word) {
			for i := range len(word) {
				terms = append(terms, word[i]|0x20) // lower case; digits have the bit already
			}
			terms = append(terms, ' ')
			continue
		}
		// Folding can make separators: ½ becomes 1⁄2.
		for folded := range strings.FieldsFuncSeq(fold(word), separates) {
			terms = appendWord(terms, folded)
		}
	}
	return terms
}

func separates(r rune) bool {
	if r < utf8.RuneSelf {
		return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	return !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != softHyphen
}

const softHyphen = '\u00ad'

func isASCII(word string) bool {
	for i := range len(word) {
		if word[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// fold removes case, width, ligatures and the marks that writers leave out at
// will. It keeps those that spell the word, such as Indic vowel signs.
func fold(word string) string {
	word = strings.Map(func(r rune) rune {
		accent := r >= 0x0300 && r <= 0x036f
		point := r >= 0x0591 && r <= 0x065f && unicode.Is(unicode.Mn, r) // Hebrew and Arabic
		if accent || point || r == softHyphen || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(word)))
	return norm.NFC.String(word)
}

func isUnspaced(r rune) bool {
	return r >= 'ก' && (r == 'ー' || unicode.In(r, unspaced...))
}

// appendWord appends the terms of a folded word, which may mix scripts.
func appendWord(terms []byte, word string) []byte {
	for word != "" {
		end := strings.IndexFunc(word, isUnspaced)
		if end < 0 {
			end = len(word)
		}
		if end > 0 {
			terms, word = append(append(terms, word[:end]...), ' '), word[end:]
			continue
		}
		if end = strings.IndexFunc(word, func(r rune) bool { return !isUnspaced(r) }); end < 0 {
			end = len(word)
		}
		terms, word = appendBigrams(terms, word[:end]), word[end:]
	}
	return terms
}

// appendBigrams also appends each Han character, which can be a word by itself.
func appendBigrams(terms []byte, run string) []byte {
	previous := 0
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		if i > 0 {
			terms = append(append(terms, run[previous:end]...), ' ')
		}
		if unicode.Is(unicode.Han, r) || end-i == len(run) {
			terms = append(append(terms, run[i:end]...), ' ')
		}
		previous = i
	}
	return terms
}
