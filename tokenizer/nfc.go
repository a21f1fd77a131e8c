package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// toNFC is plain NFC. Package norm alone gives the stream-safe form, which breaks a run of more
// than 30 marks with a joiner; a text with such a run is normalised here.
func toNFC(text string) string {
	normal := norm.NFC.String(text)
	if normal == text || strings.Count(normal, norm.GraphemeJoiner) == strings.Count(text, norm.GraphemeJoiner) {
		return normal
	}
	var out strings.Builder
	for _, c := range compose(decompose(text)) {
		out.WriteString(c.text)
	}
	return out.String()
}

// character is one code point, or one byte that is not UTF-8, with its combining class.
type character struct {
	text  string
	class uint8
}

func decompose(text string) []character {
	var chars []character
	for text != "" {
		_, n := utf8.DecodeRuneInString(text)
		for part := range strings.SplitSeq(norm.NFD.String(text[:n]), "") {
			chars = append(chars, character{part, norm.NFD.PropertiesString(part).CCC()})
		}
		text = text[n:]
	}
	for start := 0; start < len(chars); start++ {
		end := start
		for end < len(chars) && chars[end].class != 0 {
			end++
		}
		slices.SortStableFunc(chars[start:end], func(a, b character) int { return cmp.Compare(a.class, b.class) })
		start = end
	}
	return chars
}

func compose(chars []character) []character {
	out, starter := chars[:0], none
	for _, c := range chars {
		if last := len(out) - 1; starter != none && (last == starter || out[last].class < c.class) {
			if both := norm.NFC.String(out[starter].text + c.text); utf8.RuneCountInString(both) == 1 {
				out[starter].text = both
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}
