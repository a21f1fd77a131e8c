package sandbox

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	tagStart = regexp.MustCompile(`\{[{%#][-+]?`)
	rawEnd   = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	nextWord = regexp.MustCompile(`^(?:[A-Za-z_]\w*|\d+(?:\.\d+)?|\*\*|//|[=!<>]=|[-+*/%~<>=|.,:()\[\]{}])`)
)

// template returns the metered form of source, with every tag on its original line. Text and
// strings become variables, so the interpreter's parser cannot read the result another way.
func (r *rewriter) template(source string) string {
	var out strings.Builder
	emit := func(tags, original string) {
		out.WriteString(tags + " " + strings.Repeat("\n", strings.Count(original, "\n")))
	}
	atLineStart, raw := true, false
	for tags, rest := 0, source; rest != ""; tags++ {
		if tags > maxTags {
			refuse("it has more than %d tags", maxTags)
		}
		from := 0
		if raw {
			end := rawEnd.FindStringIndex(rest)
			if end == nil {
				refuse("a raw block is not closed")
			}
			from = end[0]
		}
		text, opener := rest, ""
		if at := tagStart.FindStringIndex(rest[from:]); at != nil {
			text, opener = rest[:from+at[0]], rest[from+at[0]:from+at[1]]
		}
		if kept := trimBefore(text, opener, atLineStart); kept != "" {
			emit("{{ "+r.literal(kept)+touch+" -}}", text)
		} else if out.Len() > 0 {
			emit("", text)
		}
		if opener == "" {
			break
		}
		body := rest[len(text)+len(opener):]
		var closer string
		closer, rest = r.scanTag(opener[1], body)
		raw = opener[1] == '%' && r.peek() == "raw"
		tag := r.tag(opener[1])
		rest = trimAfter(rest, closer)
		body = body[:len(body)-len(rest)]
		atLineStart = strings.HasSuffix(body, "\n")
		emit(tag, body)
	}
	return out.String()
}

// trimBefore applies a tag's minus sign, or else lstrip_blocks, to the text before it.
func trimBefore(text, opener string, atLineStart bool) string {
	if strings.HasSuffix(opener, "-") {
		return strings.TrimRightFunc(text, unicode.IsSpace)
	}
	line := strings.LastIndexByte(text, '\n') + 1
	if (opener == "{%" || opener == "{#") && (line > 0 || atLineStart) && strings.TrimSpace(text[line:]) == "" {
		return text[:line]
	}
	return text
}

// trimAfter applies a tag's minus sign, or else trim_blocks, to the text after it.
func trimAfter(text, closer string) string {
	switch closer[0] {
	case '-':
		return strings.TrimLeftFunc(text, unicode.IsSpace)
	case '%', '#':
		return strings.TrimPrefix(text, "\n")
	}
	return text
}

// scanTag reads the words of a tag of the given kind, '{', '%' or '#', into r.words.
func (r *rewriter) scanTag(kind byte, s string) (closer, rest string) {
	r.words = nil
	if kind == '#' {
		comment, rest, closed := strings.Cut(s, "#}")
		if !closed {
			refuse("a comment is not closed")
		}
		return comment[max(len(strings.TrimRight(comment, "+-")), len(comment)-1):] + "#}", rest
	}
	closers := []string{"%}", "-%}", "+%}"}
	if kind == '{' {
		closers = []string{"}}", "-}}"}
	}
	for braces := 0; len(r.words) <= maxWords; {
		if s = strings.TrimLeftFunc(s, unicode.IsSpace); s == "" {
			refuse("a tag is not closed")
		}
		for _, closer := range closers {
			if braces == 0 && strings.HasPrefix(s, closer) {
				return closer, s[len(closer):]
			}
		}
		if s[0] == '\'' || s[0] == '"' {
			var text string
			text, s = scanStrings(s)
			r.words = append(r.words, r.literal(text))
			continue
		}
		word := nextWord.FindString(s[:min(len(s), 256)])
		if word == "" || strings.HasPrefix(word, reserved) {
			refuse("a tag cannot hold %.20q", s)
		}
		braces += strings.Count(word, "{") - strings.Count(word, "}")
		r.words, s = append(r.words, word), s[len(word):]
	}
	refuse("a tag has more than %d words", maxWords)
	return "", ""
}

// scanStrings reads the adjacent string literals that open s, with Python's escapes.
func scanStrings(s string) (text, rest string) {
	var b strings.Builder
	for s != "" && (s[0] == '\'' || s[0] == '"') {
		quote := s[0]
		for s = s[1:]; s != "" && s[0] != quote; {
			if s[0] == '\\' && len(s) > 1 {
				if s[1] == '\n' {
					s = s[2:]
					continue
				}
				if c, _, tail, err := strconv.UnquoteChar(s, s[1]); err == nil {
					b.WriteRune(c)
					s = tail
					continue
				}
			}
			b.WriteByte(s[0])
			s = s[1:]
		}
		if s == "" {
			refuse("a string is not closed")
		}
		s = strings.TrimLeftFunc(s[1:], unicode.IsSpace)
	}
	return b.String(), s
}
