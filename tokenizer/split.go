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
	qwenPattern   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

var splitters = map[string]splitter{gpt2Pattern: splitGPT2, qwenPattern: splitQwen, llama3Pattern: splitLlama3}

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
	second, _ := classAt(text, n)
	switch {
	case first == number:
		for range digits - 1 {
			if c, size := classAt(text, n); c == number {
				n += size
			}
		}
		return n
	case first == letter, second == letter && text[0] != '\r' && text[0] != '\n':
		return skip(text, n, letter)
	case first == other, second == other && text[0] == ' ':
		return len(text) - len(strings.TrimLeft(text[skip(text, n, other):], "\r\n"))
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
	if text[0] != '\'' {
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
