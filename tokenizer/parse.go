package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parseFile reads the vocabulary and the merges itself, so that their strings share the text's
// memory and no map is built, and gives encoding/json the file with both cut out. With an error
// it returns what it could read.
func parseFile(text string) (*tokenizerFile, error) {
	f := &tokenizerFile{}
	if !utf8.ValidString(text) {
		return f, errors.New("it is not UTF-8")
	}
	c := cursor{text: text}
	var rest []byte
	kept, expected := 0, len(text)/40 // a token and its merge take about 40 bytes
	cutOut := func(read func()) {
		rest = append(append(rest, text[kept:c.at]...), "null"...)
		read()
		kept = c.at
	}
	c.object(func(key string) {
		if key != "model" {
			c.skip()
			return
		}
		c.object(func(key string) {
			switch {
			case key == "vocab" && c.peek() == '{':
				f.Model.vocab = slices.Grow(f.Model.vocab, expected)
				cutOut(func() {
					c.object(func(token string) { f.Model.vocab = append(f.Model.vocab, vocabEntry{token, c.id()}) })
				})
			case key == "merges":
				f.Model.merges = slices.Grow(f.Model.merges, expected)
				cutOut(func() { c.each('[', ']', func() { f.Model.merges = append(f.Model.merges, c.merge()) }) })
			default:
				c.skip()
			}
		})
	})
	if c.err != nil {
		return f, c.err
	}
	return f, json.Unmarshal(append(rest, text[kept:]...), f)
}

// cursor walks JSON. After its first error it is at the end of the text.
type cursor struct {
	text string
	at   int
	err  error
}

func (c *cursor) fail(wanted string) {
	if c.err == nil {
		c.err = fmt.Errorf("byte %d of %d should start %s", c.at, len(c.text), wanted)
	}
	c.at = len(c.text)
}

// peek moves past white space and returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (c *cursor) expect(b byte) {
	if c.peek() != b {
		c.fail(fmt.Sprintf("with %q", b))
		return
	}
	c.at++
}

func (c *cursor) each(opener, closer byte, item func()) {
	c.expect(opener)
	for first := true; c.err == nil && c.peek() != closer; first = false {
		if !first {
			c.expect(',')
		}
		item()
	}
	c.expect(closer)
}

func (c *cursor) object(value func(key string)) {
	c.each('{', '}', func() {
		key := c.string()
		c.expect(':')
		value(key)
	})
}

func (c *cursor) string() string {
	c.expect('"')
	start, escaped := c.at, false
	for i := start; i < len(c.text) && c.text[i] >= ' '; i++ {
		switch c.text[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			c.at = i + 1
			if escaped {
				return c.unescape(c.text[start-1 : c.at])
			}
			return c.text[start:i]
		}
	}
	c.fail("a whole string")
	return ""
}

func (c *cursor) unescape(quoted string) (s string) {
	if json.Unmarshal([]byte(quoted), &s) != nil {
		c.at -= len(quoted)
		c.fail("a string with valid escapes")
	}
	return s
}

func (c *cursor) id() int32 {
	c.peek()
	end := c.at
	for end < len(c.text) && '0' <= c.text[end] && c.text[end] <= '9' {
		end++
	}
	id, err := strconv.ParseInt(c.text[c.at:end], 10, 32)
	if err != nil {
		c.fail("a token id")
		return 0
	}
	c.at = end
	return int32(id)
}

// merge reads both spellings of a merge: "a b" and ["a", "b"].
func (c *cursor) merge() string {
	if c.peek() != '[' {
		return c.string()
	}
	c.at++
	left := c.string()
	c.expect(',')
	right := c.string()
	c.expect(']')
	return left + " " + right
}

func (c *cursor) skip() {
	decoder := json.NewDecoder(strings.NewReader(c.text[c.at:]))
	if decoder.Decode(new(json.RawMessage)) != nil {
		c.fail("a whole JSON value")
		return
	}
	c.at += int(decoder.InputOffset())
}
