package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// class is what the patterns tell characters apart by.
type class uint8

const (
	other  class = iota // bytes that are not UTF-8 too
	letter              // \p{L}
	number              // \p{N}
	space               // \s
	end                 // of the text
)

var asciiClass = func() (classes [utf8.RuneSelf]class) {
	for r := range classes {
		classes[r] = classOf(rune(r))
	}
	return classes
}()

func classOf(r rune) class {
	switch {
	case unicode.IsLetter(r), within(newLetters, r):
		return letter
	case unicode.IsNumber(r), within(newNumbers, r):
		return number
	case unicode.IsSpace(r):
		return space
	}
	return other
}

// The letters, numbers and marks of Unicode 16, which Hugging Face's patterns know, that are not in
// Go's tables of Unicode 15: ascending ranges, both ends included.
var (
	newLetters = [][2]rune{
		{0x1c89, 0x1c8a}, {0xa7cb, 0xa7cd}, {0xa7da, 0xa7dc}, {0x105c0, 0x105f3}, {0x10d4a, 0x10d65}, {0x10d6f, 0x10d85},
		{0x10ec2, 0x10ec4}, {0x11380, 0x11389}, {0x1138b, 0x1138b}, {0x1138e, 0x1138e}, {0x11390, 0x113b5},
		{0x113b7, 0x113b7}, {0x113d1, 0x113d1}, {0x113d3, 0x113d3}, {0x11bc0, 0x11be0}, {0x13460, 0x143fa},
		{0x16100, 0x1611d}, {0x16d40, 0x16d6c}, {0x18cff, 0x18cff}, {0x1e5d0, 0x1e5ed}, {0x1e5f0, 0x1e5f0}, {0x2ebf0, 0x2ee5d},
	}
	newNumbers = [][2]rune{
		{0x10d40, 0x10d49}, {0x116d0, 0x116e3}, {0x11bf0, 0x11bf9}, {0x16130, 0x16139}, {0x16d70, 0x16d79},
		{0x1ccf0, 0x1ccf9}, {0x1e5f1, 0x1e5fa},
	}
	newUpper = [][2]rune{{0x1c89, 0x1c89}, {0xa7cb, 0xa7cc}, {0xa7da, 0xa7da}, {0xa7dc, 0xa7dc}, {0x10d50, 0x10d65}}
	newLower = [][2]rune{{0x1c8a, 0x1c8a}, {0xa7cd, 0xa7cd}, {0xa7db, 0xa7db}, {0x10d70, 0x10d85}}
	newMarks = [][2]rune{
		{0x897, 0x897}, {0x10d69, 0x10d6d}, {0x10efc, 0x10efc}, {0x113b8, 0x113c0}, {0x113c2, 0x113c2}, {0x113c5, 0x113c5},
		{0x113c7, 0x113ca}, {0x113cc, 0x113d0}, {0x113d2, 0x113d2}, {0x113e1, 0x113e2}, {0x11f5a, 0x11f5a}, {0x1611e, 0x1612f},
		{0x1e5ee, 0x1e5ef},
	}
)

func within(ranges [][2]rune, r rune) bool {
	for _, span := range ranges {
		if r <= span[1] {
			return r >= span[0]
		}
	}
	return false
}

func classAt(text string, i int) (c class, size int) {
	if i == len(text) {
		return end, 0
	}
	if text[i] < utf8.RuneSelf {
		return asciiClass[text[i]], 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return classOf(r), size
}

// skip returns where the run of class c that starts at i ends.
func skip(text string, i int, c class) int {
	for {
		next, size := classAt(text, i)
		if next != c {
			return i
		}
		i += size
	}
}

// letterCase is what the patterns that mind case tell characters apart by.
type letterCase uint8

const (
	neither letterCase = iota // the end of the text too
	upper                     // \p{Lu} and \p{Lt}
	lower                     // \p{Ll}
	either                    // \p{Lm}, \p{Lo} and \p{M}
)

func caseAt(text string, i int) (letterCase, int) {
	r, size := utf8.DecodeRuneInString(text[i:])
	switch {
	case unicode.IsLower(r), within(newLower, r):
		return lower, size
	case unicode.IsUpper(r), unicode.IsTitle(r), within(newUpper, r):
		return upper, size
	case r >= utf8.RuneSelf && (classOf(r) == letter || unicode.IsMark(r) || within(newMarks, r)):
		return either, size
	}
	return neither, size
}
