package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// A splitter returns the length in bytes, at least 1, of the first word of a text that is not
// empty. Each does the work of one known regular expression, without its backtracking.
type splitter func(text string) int

const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	qwenPattern   = contractions + `|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	llama3Pattern = contractions + `|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	tekkenPattern = lowerWord + `|` + upperWord + `|\p{N}|` + casedRest
	gpt4oPattern  = lowerWord + contractions + `?|` + upperWord + contractions + `?|\p{N}{1,3}|` + casedRest

	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	lowerWord    = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+`
	upperWord    = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*`
	casedRest    = ` ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// splitters holds patterns that match every character, so that none is left between two matches.
var splitters = map[string]splitter{
	gpt2Pattern: splitGPT2, qwenPattern: splitQwen, llama3Pattern: splitLlama3, tekkenPattern: splitTekken, gpt4oPattern: splitGPT4o,
}

func splitGPT2(text string) int {
	if n := contraction(text, false); n > 0 {
		return n
	}
	start := 0
	if text[0] == ' ' {
		start = 1
	}
	if c, _ := classAt(text, start); c != space && c != end {
		return skip(text, start, c)
	}
	return spaces(text, skip(text, 0, space))
}

// splitSmolLM is splitGPT2 on a text that is first cut on both sides of every number character.
func splitSmolLM(text string) int {
	switch c, size := classAt(text, 0); c {
	case number:
		return size
	case space:
		n := skip(text, 0, space)
		if next, _ := classAt(text, n); next == number {
			return n
		}
	}
	return splitGPT2(text)
}

func splitQwen(text string) int   { return splitGrouping(text, 1) }
func splitLlama3(text string) int { return splitGrouping(text, 3) }

// splitGrouping is the pattern that Qwen and Llama 3 share, with numbers in groups of digits.
func splitGrouping(text string, digits int) int {
	if n := contraction(text, true); n > 0 {
		return n
	}
	first, n := classAt(text, 0)
	if second, _ := classAt(text, n); first == letter || second == letter && mayLead(text, first) {
		return skip(text, n, letter)
	}
	return splitNonLetters(text, digits, "\r\n")
}

// mayLead reports whether text opens with [^\r\n\p{L}\p{N}], the one character that may precede a word's letters.
func mayLead(text string, first class) bool {
	return first != letter && first != number && text[0] != '\r' && text[0] != '\n'
}

func splitTekken(text string) int {
	if n := casedWord(text); n > 0 {
		return n
	}
	return splitNonLetters(text, 1, "\r\n/")
}

func splitGPT4o(text string) int {
	if n := casedWord(text); n > 0 {
		return n + contraction(text[n:], true)
	}
	return splitNonLetters(text, 3, "\r\n/")
}

// casedWord is lowerWord|upperWord, or 0 if neither matches.
func casedWord(text string) int {
	lead := 0
	if first, size := classAt(text, 0); mayLead(text, first) {
		lead = size
	}
	// capitals is the end of the letters that are not small, and caseless that of the last of them that is no capital.
	capitals, caseless := lead, 0
	if c, _ := caseAt(text, 0); c == either { // a mark may lead a word, or be one
		caseless = lead
	}
	c, size := caseAt(text, capitals)
	for ; c == upper || c == either; c, size = caseAt(text, capitals) {
		if capitals += size; c == either {
			caseless = capitals
		}
	}
	switch {
	case c == lower:
		n := capitals
		for ; c == lower || c == either; c, size = caseAt(text, n) {
			n += size
		}
		return n
	case caseless > 0:
		return caseless
	case capitals > lead:
		return capitals
	}
	return 0
}

// splitNonLetters cuts a number of at most so many digits, or punctuation with any of tail after it, or white space.
func splitNonLetters(text string, digits int, tail string) int {
	first, n := classAt(text, 0)
	second, _ := classAt(text, n)
	switch {
	case first == number:
		for range digits - 1 {
			if c, size := classAt(text, n); c == number {
				n += size
			}
		}
		return n
	case first == other, second == other && text[0] == ' ':
		return len(text) - len(strings.TrimLeft(text[skip(text, n, other):], tail))
	}
	n = skip(text, n, space)
	if i := strings.LastIndexAny(text[:n], "\r\n"); i >= 0 {
		return i + 1
	}
	return spaces(text, n)
}

// spaces is `\s+(?!\S)|\s+` on a text that opens with n bytes of white space: the last
// character is left for the next word, if there is one.
func spaces(text string, n int) int {
	if _, size := utf8.DecodeLastRuneInString(text[:n]); n < len(text) && n > size {
		return n - size
	}
	return n
}

// contraction returns the length of the English contraction that opens text, or 0.
func contraction(text string, anyCase bool) int {
	if !strings.HasPrefix(text, "'") {
		return 0
	}
	// U+017F, the long s, is the one letter outside ASCII that folds to a letter of these.
	if anyCase && strings.HasPrefix(text, "'\u017f") {
		return len("'\u017f")
	}
	for _, c := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		if head := text[:min(len(c), len(text))]; head == c || anyCase && strings.EqualFold(head, c) {
			return len(c)
		}
	}
	return 0
}
