package grammar

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	highSurrogates = 0xD800
	lowSurrogates  = 0xDC00
	pastSurrogates = 0xE000

	// The letters that may follow a backslash, and the characters that they stand for.
	escapeLetters = `"\/bfnrt`
	escaped       = "\"\\/\b\f\n\r\t"
)

// A char is a character of a JSON string that is partly read. It is zero between characters.
type char struct {
	form form
	left uint8  // bytes or hex digits to come
	high uint16 // the first half of a surrogate pair, once it is read
	bits rune
}

type form uint8

const (
	between form = iota
	backslash
	utf8Two // the next two follow it, so that a form gives the length
	utf8Three
	utf8Four
	hex
	pairBackslash // awaits the backslash of a pair's second half
	pairU
)

// leastOf is the first character that UTF-8 writes in each form.
var leastOf = [...]rune{utf8Two: 0x80, utf8Three: 0x800, utf8Four: 0x10000}

// step reads b. If that ends the character, it returns the zero char and the character.
func (c char) step(b byte) (next char, r rune, ok bool) {
	switch c.form {
	case between:
		switch {
		case b == '\\':
			return char{form: backslash}, 0, true
		case b < utf8.RuneSelf:
			return char{}, rune(b), b >= ' '
		case b&0xE0 == 0xC0:
			c = char{form: utf8Two, left: 1, bits: rune(b & 0x1F)}
		case b&0xF0 == 0xE0:
			c = char{form: utf8Three, left: 2, bits: rune(b & 0x0F)}
		case b&0xF8 == 0xF0:
			c = char{form: utf8Four, left: 3, bits: rune(b & 0x07)}
		default:
			return c, 0, false
		}
	case backslash:
		if i := strings.IndexByte(escapeLetters, b); i >= 0 {
			return char{}, rune(escaped[i]), true
		}
		return char{form: hex, left: 4}, 0, b == 'u'
	case pairBackslash:
		return char{form: pairU, high: c.high}, 0, b == '\\'
	case pairU:
		return char{form: hex, left: 4, high: c.high}, 0, b == 'u'
	case hex:
		digit := strings.IndexRune("0123456789abcdef", unicode.ToLower(rune(b)))
		if digit < 0 {
			return c, 0, false
		}
		c.bits, c.left = c.bits<<4|rune(digit), c.left-1
		if c.left == 0 && c.high == 0 && c.bits >= highSurrogates && c.bits < lowSurrogates {
			return char{form: pairBackslash, high: uint16(c.bits)}, 0, true
		}
	default:
		if b&0xC0 != 0x80 {
			return c, 0, false
		}
		c.bits, c.left = c.bits<<6|rune(b&0x3F), c.left-1
	}
	alone, paired := c.outcomes()
	if alone.empty() {
		alone = paired
	}
	if c.left == 0 {
		c = char{}
	}
	return c, alone.min, !alone.empty()
}

// outcomes returns the characters that c may yet become, by itself and as a
// surrogate pair. Surrogates inside a range do not count.
func (c char) outcomes() (alone, paired span) {
	none := span{1, 0}
	switch c.form {
	case backslash:
		return span{0, unicode.MaxRune}, none
	case pairBackslash, pairU:
		return none, pairs(span{rune(c.high), rune(c.high)}, span{0, 0xFFFF})
	case hex:
		units := c.reach(4)
		if c.high != 0 {
			return none, pairs(span{rune(c.high), rune(c.high)}, units)
		}
		return withoutSurrogates(units), pairs(units, span{0, 0xFFFF})
	}
	return withoutSurrogates(c.reach(6).and(span{leastOf[c.form], unicode.MaxRune})), none
}

// reach is the values that bits may have once each byte to come has added width bits.
func (c char) reach(width uint8) span {
	shift := width * c.left
	return span{c.bits << shift, (c.bits+1)<<shift - 1}
}

func withoutSurrogates(s span) span {
	if utf16.IsSurrogate(s.min) {
		s.min = pastSurrogates
	}
	if utf16.IsSurrogate(s.max) {
		s.max = highSurrogates - 1
	}
	return s
}

func pairs(high, low span) span {
	high, low = high.and(span{highSurrogates, lowSurrogates - 1}), low.and(span{lowSurrogates, pastSurrogates - 1})
	if high.empty() || low.empty() {
		return span{1, 0}
	}
	return span{utf16.DecodeRune(high.min, low.min), utf16.DecodeRune(high.max, low.max)}
}

// isPlain reports whether each byte is a whole character inside a JSON string.
func isPlain(token []byte) bool {
	for _, b := range token {
		if b < ' ' || b >= utf8.RuneSelf || b == '"' || b == '\\' {
			return false
		}
	}
	return true
}

// quote returns the one spelling that a known string has in the output.
func quote(s string) string {
	out := []byte{'"'}
	for _, b := range []byte(s) {
		switch i := strings.IndexByte(escaped, b); {
		case i >= 0 && b != '/':
			out = append(out, '\\', escapeLetters[i])
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', '0'+b>>4, "0123456789abcdef"[b&15])
		default:
			out = append(out, b)
		}
	}
	return string(append(out, '"'))
}
