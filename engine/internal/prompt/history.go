package prompt

import (
	"slices"

	"github.com/divkv/divkv/tokenizer"
)

// Said is a span of an earlier message or reply. Each keeps the turn change that follows it, so a
// history starts and ends at the opening of a user's turn, as the view around it does.
type Said struct {
	Text  string
	Turn  int
	Reply bool
}

// turnChanges reads them off a short conversation. A template that cannot write one gets plain text.
func (f *Format) turnChanges() (asked, answered []tokenizer.Piece) {
	plainAsked, plainAnswered := []tokenizer.Piece{text(plainReply + " ")}, []tokenizer.Piece{text(gap)}
	if f.template == nil {
		return plainAsked, plainAnswered
	}
	user := tokenizer.Message{Role: tokenizer.User, Content: "?"}
	pieces, err := f.template.Render([]tokenizer.Message{user, {Role: tokenizer.Assistant, Content: "."}, user}, true)
	at := func(message int) int {
		return slices.IndexFunc(pieces, func(p tokenizer.Piece) bool { return !p.Markup && p.Message == message })
	}
	if err != nil || at(0) < 0 || at(1) < at(0) || at(2) < at(1) {
		return plainAsked, plainAnswered
	}
	return slices.Clip(pieces[at(0)+1 : at(1)]), slices.Clip(pieces[at(1)+1 : at(2)])
}

func (f *Format) around(history []Said, i int) (before, after []tokenizer.Piece) {
	said := history[i]
	if said.Reply && (i == 0 || history[i-1].Turn != said.Turn) {
		before = f.asked
	}
	switch {
	case i+1 == len(history) || history[i+1].Turn != said.Turn:
		return before, f.answered
	case history[i+1].Reply != said.Reply:
		return before, f.asked
	}
	return before, []tokenizer.Piece{text(gap)}
}

// Said returns the tokens of history[i], of which those from first up to end are its own words.
func (f *Format) Said(history []Said, i int) (tokens []int32, first, end int) {
	before, after := f.around(history, i)
	tokens = f.tokenizer.EncodePieces(before)
	first = len(tokens)
	tokens = append(tokens, f.tokenizer.Encode(history[i].Text)...)
	return f.beforeText(after, tokens), first, len(tokens)
}
