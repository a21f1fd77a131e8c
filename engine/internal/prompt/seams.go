package prompt

import (
	"slices"

	"github.com/divkv/divkv/tokenizer"
)

// The parts of a view are encoded apart. These functions give each the tokens that it has in the whole.

// start returns the tokens of pieces that open a prompt. A template writes its own prefix.
func (f *Format) start(pieces []tokenizer.Piece) []int32 {
	if f.template != nil {
		return f.tokenizer.EncodePieces(pieces)
	}
	return append(f.tokenizer.Prefix(), f.tokenizer.EncodePieces(pieces)...)
}

// following returns the tokens of pieces that stand between other text.
func (f *Format) following(pieces ...tokenizer.Piece) []int32 {
	tokens, _ := f.beforeWord(f.tokenizer.Continue, pieces)
	return tokens
}

// beforeWord returns the tokens that pieces have when a word follows them. At the end of a text, many
// tokenizers would make one token of a blank line that they otherwise split. A space that a template ends
// with, or that SentencePiece puts after a control token, belongs to the word's token, and is returned apart.
func (f *Format) beforeWord(encode func([]tokenizer.Piece) []int32, pieces []tokenizer.Piece) (tokens []int32, space string) {
	const word = "A"
	all := encode(append(slices.Clip(pieces), text(word)))
	for n := max(len(all)-2, 0); n < len(all); n++ {
		switch last := f.tokenizer.Join(all[n:]); {
		case last == " "+word && f.template != nil:
			return all[:n], " "
		case last == word:
			return all[:n], ""
		}
	}
	return encode(pieces), ""
}

// endOf returns how many tokens of a message and its turn change hold the message, whose tokens alone are own.
// Its last token may hold some of the change too, as "?\n" does.
func (f *Format) endOf(own, all []int32) int {
	end := SharedPrefix(own, all)
	for left := len(f.tokenizer.Join(own[end:])); left > 0 && end < len(all)-1 && !f.tokenizer.IsControl(all[end]); end++ {
		left -= len(f.tokenizer.Bytes(all[end]))
	}
	return end
}

func text(s string) tokenizer.Piece { return tokenizer.Piece{Text: s} }
