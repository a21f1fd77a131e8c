// Package tokenizer turns text into tokens and back with BPE, over bytes or over SentencePiece's
// characters, and renders chat templates. It must not know of files, models or tiers.
//
// Text is text: a control token comes only from markup that a chat template wrote. Otherwise
// the ids are those of Hugging Face's tokenizers library, and as there, a byte that the vocabulary
// lacks is dropped. They can differ in four places:
//   - a single word of more than 1 MiB is encoded in parts of that size;
//   - NFC here reorders some recently encoded combining marks that the library leaves in place;
//   - SmolLM2's digit step there also splits off the 13 numbers that Unicode 17 added;
//   - a control token is found in markup as it is written, even if it is marked as normalized.
package tokenizer

import (
	"slices"
	"strings"
)

// Tokenizer is a BPE tokenizer. It is safe for concurrent use.
type Tokenizer struct {
	pipeline       pipeline
	tokens         tokenTable
	added          addedTokens
	words          *wordEncoder // nil for SentencePiece
	merges         *mergeTable
	prefix, suffix []int32
}

// Encode returns the tokens of plain text. It never yields a control token, and adds no Prefix.
// Bytes that are not UTF-8 are encoded as they are.
func (t *Tokenizer) Encode(text string) []int32 {
	return t.EncodePieces([]Piece{{Text: text}})
}

// Prompt returns the tokens of plain text between those that the model expects around it.
func (t *Tokenizer) Prompt(text string) []int32 {
	return slices.Concat(t.prefix, t.Encode(text), t.suffix)
}

// EncodePieces returns the tokens of the pieces, read as one text. Control tokens are recognised
// only where they lie wholly inside one markup piece.
func (t *Tokenizer) EncodePieces(pieces []Piece) []int32 {
	return t.encode(pieces, atStart)
}

// Continue is EncodePieces for what follows other text: it lacks the space that many SentencePiece
// vocabularies put before a text's first word.
func (t *Tokenizer) Continue(pieces []Piece) []int32 {
	return t.encode(pieces, afterText)
}

// Decode returns the text that starts with the ids: their Bytes, less the space that Encode puts
// first. The result ends inside a character if the ids do.
func (t *Tokenizer) Decode(ids []int32) string {
	if t.pipeline.space != neverSpace {
		return strings.TrimPrefix(t.Join(ids), " ")
	}
	return t.Join(ids)
}

// Join is Decode for ids from the middle of a text: their Bytes, end to end.
func (t *Tokenizer) Join(ids []int32) string {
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

// IsControl reports whether id is a control token: an added token that is special. The others,
// such as "</think>", are part of an answer's text.
func (t *Tokenizer) IsControl(id int32) bool {
	return id >= 0 && int(id) < len(t.added.control) && t.added.control[id]
}

// Control returns the control token with the given name, such as "<|im_end|>".
func (t *Tokenizer) Control(name string) (int32, bool) {
	if token := t.added.inMarkup.longest(name); token != nil && token.Special && token.Text == name {
		return token.ID, true
	}
	return 0, false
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

// For returns the tokenizer for conversations in a template. There the tags that give a conversation
// its structure, such as "</tool_response>", come only from markup, though they are not control tokens.
func (t *Tokenizer) For(template *Template) *Tokenizer {
	guarded := *t
	guarded.added.index(t.pipeline, func(name string) bool {
		return isPiped(name) || isTag(name) && template.mentions(name)
	})
	return &guarded
}

func isPiped(name string) bool { return strings.HasPrefix(name, "<|") && strings.HasSuffix(name, "|>") }

func isTag(name string) bool {
	ends := name[:1] + name[len(name)-1:]
	return ends == "<>" || ends == "[]"
}
