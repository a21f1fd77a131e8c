// Package tokenizer turns text into tokens and back with byte-level BPE, and renders chat
// templates. It must not know of files, models or tiers.
//
// Text is text: a control token comes only from markup that a chat template wrote. Otherwise
// the ids are those of Hugging Face's tokenizers library, and as there, a byte that the vocabulary
// lacks is dropped. They can differ in three places:
//   - a single word of more than 1 MiB is encoded in parts of that size;
//   - NFC here reorders some recently encoded combining marks that the library leaves in place;
//   - SmolLM2's digit step there also splits off the 13 numbers that Unicode 17 added.
package tokenizer

import (
	"slices"
	"strings"
)

// Tokenizer is a byte-level BPE tokenizer. It is safe for concurrent use.
type Tokenizer struct {
	pipeline
	tokens   tokenTable
	controls controls
	words    *wordEncoder
	prefix   []int32
}

// Encode returns the tokens of plain text. It never yields a control token, and adds no Prefix.
// Bytes that are not UTF-8 are encoded as they are.
func (t *Tokenizer) Encode(text string) []int32 {
	return t.appendText(make([]int32, 0, len(text)/4+1), text)
}

// EncodePieces returns the tokens of the pieces, read as one text. Control tokens are recognised
// only where they lie wholly inside one markup piece.
func (t *Tokenizer) EncodePieces(pieces []Piece) []int32 {
	var ids []int32
	var text strings.Builder // all since the last control token: words merge across pieces
	for _, piece := range pieces {
		rest := piece.Text
		for piece.Markup {
			before, id, after, found := t.controls.cut(rest)
			if !found {
				break
			}
			text.WriteString(before)
			ids = append(t.appendText(ids, text.String()), id)
			text.Reset()
			rest = after
		}
		text.WriteString(rest)
	}
	return t.appendText(ids, text.String())
}

func (t *Tokenizer) appendText(ids []int32, text string) []int32 {
	if t.nfc {
		text = toNFC(text)
	}
	var scratch merger
	for text != "" {
		n := t.split(text)
		ids = t.words.append(ids, text[:n], &scratch)
		text = text[n:]
	}
	return ids
}

// Decode joins the Bytes of the ids. The result ends inside a character if the ids do.
func (t *Tokenizer) Decode(ids []int32) string {
	var text strings.Builder
	for _, id := range ids {
		text.Write(t.Bytes(id))
	}
	return text.String()
}

// Bytes returns what a token stands for, which may be part of a character, or nil for an id
// outside the vocabulary. A control token stands for its name. The caller must not change it.
func (t *Tokenizer) Bytes(id int32) []byte {
	return t.tokens.at(id)
}

// IsControl reports whether id is a control token. Every added token is one, special or not.
func (t *Tokenizer) IsControl(id int32) bool {
	return id >= 0 && int(id) < len(t.controls.is) && t.controls.is[id]
}

// Control returns the control token with the given name, such as "<|im_end|>".
func (t *Tokenizer) Control(name string) (int32, bool) {
	id, ok := t.controls.ids[name]
	return id, ok
}

// Prefix returns the tokens that the model expects before plain text, such as Llama 3's BOS.
// A chat template writes its own, so rendered pieces need none.
func (t *Tokenizer) Prefix() []int32 {
	return slices.Clone(t.prefix)
}

// Size returns one more than the highest id. A model may have more rows than this.
func (t *Tokenizer) Size() int {
	return t.tokens.size()
}
