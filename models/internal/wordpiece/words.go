package wordpiece

import (
	"iter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// normalizer is the settings of a BertNormalizer, in the order that they apply.
type normalizer struct{ clean, ideographs, stripAccents, lowercase bool }

// Words returns the normalised words of a text. White space parts them, and each punctuation mark
// and Chinese character is one. A byte that is not UTF-8 counts as U+FFFD.
func (t *Tokenizer) Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var word []byte
		end := func() bool {
			whole := string(word)
			word = word[:0]
			return whole == "" || yield(whole)
		}
		for r := range t.normalize(text) {
			space, alone := unicode.IsSpace(r), isPunctuation(r)
			if (space || alone) && !end() {
				return
			}
			if !space {
				word = utf8.AppendRune(word, r)
			}
			if alone && !end() {
				return
			}
		}
		end()
	}
}

// normalize takes each character by itself. So unlike NFD it leaves in their order the few
// combining marks that are not stripped as accents.
func (n normalizer) normalize(text string) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		var spelled, parts []byte
		for _, r := range text {
			if n.clean && isDropped(r) {
				continue
			}
			spelled = utf8.AppendRune(spelled[:0], r)
			if n.stripAccents && r >= utf8.RuneSelf || n.lowercase && r == 'İ' { // whose lower case keeps its dot
				parts = norm.NFD.Append(parts[:0], spelled...)
				spelled, parts = parts, spelled
			}
			spaced := n.ideographs && isIdeograph(r)
			if spaced && !yield(' ') {
				return
			}
			for _, part := range string(spelled) {
				if n.stripAccents && isAccent(part) {
					continue
				}
				if n.lowercase {
					part = toLower(part)
				}
				if !yield(part) {
					return
				}
			}
			if spaced && !yield(' ') {
				return
			}
		}
	}
}

// Hugging Face's tokenizers takes its categories from Unicode 8. The exceptions below are the
// characters whose category has changed since.
var unicode8 = rangetable.Assigned("8.0.0")

func isDropped(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(unicode8, r)
}

func isAccent(r rune) bool {
	switch r {
	case 0x1734, 0x1171e:
		return true
	case 0x1885, 0x1886, 0xa9bd, 0x111c9:
		return false
	}
	return r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r) && unicode.Is(unicode8, r)
}

func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return r == 0x166d || r == 0x111c9 || unicode.IsPunct(r) && unicode.Is(unicode8, r)
}

// toLower adds the capitals that Unicode 16 gave to old letters.
func toLower(r rune) rune {
	switch r {
	case 0xa7cb:
		return 'ɤ'
	case 0xa7dc:
		return 'ƛ'
	}
	return unicode.ToLower(r)
}

// isIdeograph has tokenizers' ranges, which leave out U+2B820 to U+2B91F.
func isIdeograph(r rune) bool {
	in := func(low, high rune) bool { return low <= r && r <= high }
	return in(0x3400, 0x4dbf) || in(0x4e00, 0x9fff) || in(0xf900, 0xfaff) ||
		in(0x20000, 0x2a6df) || in(0x2a700, 0x2b81f) || in(0x2b920, 0x2ceaf) || in(0x2f800, 0x2fa1f)
}
