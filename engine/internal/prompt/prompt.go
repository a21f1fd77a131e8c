// Package prompt lays a turn out as tokens, in the model's own chat template. It knows nothing of KV.
package prompt

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/tokenizer"
)

// The engine's own words. A tiered turn and a baseline both read
//
//	opening  heading  span gap  span gap …  lead  message  turn change
const (
	heading = "Documents:\n\n"
	gap     = "\n\n"
	lead    = "Answer from the documents.\nQuestion: "
	// plainReply stands for the turn change of a model that has no template.
	plainReply = "\nAnswer:"
)

// maxRestated is how many of the message's last tokens the reader repeats.
const maxRestated = 256

// Format is how one model is spoken to. It is safe for concurrent use.
type Format struct {
	tokenizer *tokenizer.Tokenizer
	template  *tokenizer.Template // nil for plain text
	// Frame is what data is encoded after. No command is in it: it has the template's own system turn.
	Frame []int32
	// Opening is how much of Frame comes before the heading. History is encoded after that alone.
	Opening int
	// Space is what an answer starts with, before its first word.
	Space string
	// asked is the turn change after a user's message, and answered that after a reply.
	asked, answered []tokenizer.Piece
}

// New returns the format of a model, whose template may be nil.
func New(t *tokenizer.Tokenizer, template *tokenizer.Template) (*Format, error) {
	f := &Format{tokenizer: t, template: template}
	opening, _, _, err := f.render(nil, "?")
	if err != nil {
		return nil, err
	}
	f.Frame = f.beforeText(append(opening, text(heading)), f.prefix())
	f.Opening = SharedPrefix(f.Frame, append(f.prefix(), t.EncodePieces(opening)...))
	f.asked, f.answered = f.turnChanges()
	if template == nil {
		f.Space = " "
	}
	return f, nil
}

// Turn is the tokens of a tiered turn, apart from its spans.
type Turn struct {
	// Commands is all of L1. It is the same whatever data there is, or none.
	Commands []int32
	// Standing is how much of Commands is the same for every message. It is 0 without standing commands.
	Standing int
	// Reply follows Commands when no data is in view.
	Reply []int32
	// With data, the reader sees Commands[:Visible], Heading and the spans, and then says Reader,
	// which restates the rest of Commands.
	Visible         int
	Heading, Reader []int32
	// Restated stands for Heading and Reader when the only data is history, which precedes the heading.
	Restated []int32
}

// Wording returns how many tokens a reader with data attends to beside the commands and the spans.
func (t *Turn) Wording() int { return t.Visible + len(t.Heading) + len(t.Reader) - len(t.Commands) }

// Turn lays out the standing commands and the current message.
func (f *Format) Turn(standing []triage.Command, message triage.Command) (*Turn, error) {
	return f.turn(standing, message, maxRestated)
}

// NextTurn is Turn for a view with history. The reader restates all of the message, since what it
// did not restate would come before the history.
func (f *Format) NextTurn(standing []triage.Command, message triage.Command) (*Turn, error) {
	return f.turn(standing, message, math.MaxInt)
}

// SharedPrefix returns how many tokens two texts start with in common.
func SharedPrefix(a, b []int32) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (f *Format) turn(standing []triage.Command, message triage.Command, restated int) (*Turn, error) {
	if !message.Valid() || slices.ContainsFunc(standing, func(c triage.Command) bool { return !c.Valid() }) {
		return nil, errors.New("only triage can admit a command")
	}
	opening, content, change, err := f.render(standing, message.Text())
	if err != nil {
		return nil, err
	}
	before := append(f.prefix(), f.tokenizer.EncodePieces(opening)...)
	t := &Turn{
		Commands: append(f.prefix(), f.tokenizer.EncodePieces(append(opening, content))...),
		Reply:    f.tokenizer.EncodePieces(change),
	}
	// The message may merge with the opening's last token.
	t.Visible = SharedPrefix(before, t.Commands)
	if len(standing) > 0 {
		t.Standing = t.Visible
	}
	title := heading
	if cut := len(t.Commands) - restated; cut > t.Visible {
		for cut < len(t.Commands)-1 && !utf8.RuneStart(f.tokenizer.Bytes(t.Commands[cut])[0]) {
			cut++
		}
		t.Visible, title = cut, gap+heading
		content.Text = f.tokenizer.Decode(t.Commands[cut:])
	}
	t.Heading = f.beforeText([]tokenizer.Piece{text(title)}, nil)
	t.Reader = f.tokenizer.EncodePieces(append([]tokenizer.Piece{text(lead), content}, change...))
	t.Restated = f.tokenizer.EncodePieces(append([]tokenizer.Piece{content}, change...))
	return t, nil
}

// Span returns the tokens of a span, as they stand in a view.
func (f *Format) Span(span string) []int32 {
	return f.beforeText([]tokenizer.Piece{text(span), text(gap)}, nil)
}

// Baseline returns an ordinary prompt that holds the history, the documents, and the message last.
func (f *Format) Baseline(standing []triage.Command, message triage.Command, documents []string, history ...Said) ([]int32, error) {
	body := message.Text()
	if len(documents) > 0 {
		body = heading + strings.Join(documents, gap) + gap + lead + body
	}
	opening, content, change, err := f.render(standing, body)
	for i, said := range history {
		before, after := f.around(history, i)
		opening = append(append(append(opening, before...), text(said.Text)), after...)
	}
	return append(f.prefix(), f.tokenizer.EncodePieces(slices.Concat(opening, []tokenizer.Piece{content}, change))...), err
}

// render returns a conversation cut around the content of its user turn.
func (f *Format) render(standing []triage.Command, user string) (opening []tokenizer.Piece, content tokenizer.Piece, change []tokenizer.Piece, err error) {
	var system []string
	for _, command := range standing {
		system = append(system, command.Text())
	}
	if f.template == nil {
		for _, command := range system {
			opening = append(opening, text(command+gap))
		}
		return opening, text(user), []tokenizer.Piece{text(plainReply)}, nil
	}
	messages := []tokenizer.Message{{Role: tokenizer.User, Content: user}}
	if len(system) > 0 {
		messages = slices.Insert(messages, 0, tokenizer.Message{Role: tokenizer.System, Content: strings.Join(system, gap)})
	}
	pieces, err := f.template.Render(messages, true)
	if err != nil {
		return nil, content, nil, err
	}
	for i, piece := range slices.Backward(pieces) {
		if !piece.Markup && piece.Message == len(messages)-1 {
			if i == len(pieces)-1 {
				pieces = append(pieces, text(plainReply))
			}
			return pieces[:i:i], piece, pieces[i+1:], nil
		}
	}
	return nil, content, nil, errors.New("the model's chat template leaves out the user's message")
}

// prefix returns what comes before a conversation. A template writes its own.
func (f *Format) prefix() []int32 {
	if f.template != nil {
		return nil
	}
	return f.tokenizer.Prefix()
}

// beforeText appends the tokens that pieces have when a word follows them. At the end of a text,
// many tokenizers would make one token of a blank line that they otherwise split.
func (f *Format) beforeText(pieces []tokenizer.Piece, tokens []int32) []int32 {
	const word = "A"
	all := f.tokenizer.EncodePieces(append(pieces[:len(pieces):len(pieces)], text(word)))
	if n := len(all) - 1; n >= 0 && string(f.tokenizer.Bytes(all[n])) == word {
		return append(tokens, all[:n]...)
	}
	return append(tokens, f.tokenizer.EncodePieces(pieces)...)
}

func text(s string) tokenizer.Piece { return tokenizer.Piece{Text: s} }
