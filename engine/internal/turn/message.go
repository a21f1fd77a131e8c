package turn

import (
	"context"
	"fmt"
	"strings"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/internal/view"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
)

// typedTokens is the longest message that setting.PasteBySize takes as typed.
const typedTokens = 256

// Message is what a user sent, after the policies for pasted text and personal data.
type Message struct {
	Typed  *ledger.Draft
	Pasted *ledger.Draft // or nil
	// Divided is set if the paste policy, and no mark, told the two apart.
	Divided bool
}

// Split tells the command of a message from its data. marked came with it as pasted, and may be empty.
func (s *Session) Split(ctx context.Context, text, marked string) (m Message, err error) {
	if text, err = ledger.Clean("the question", text); err != nil {
		return m, err
	}
	pasted, policy := marked, s.Terms.Settings.Paste
	long := func() bool { return s.Model.SurelyOver(text, typedTokens) || s.Model.count(text) > typedTokens }
	if marked == "" && (policy == setting.PasteStrict || policy == setting.PasteBySize && long()) {
		if text, pasted, err = triage.SplitPaste(text); err != nil {
			return m, err
		}
		m.Divided = pasted != ""
	}
	writer := s.Writer()
	if strings.TrimSpace(pasted) != "" {
		from := writer.Spoken(record.Attachment)
		from.Name = ledger.Pasted
		if m.Pasted, err = writer.Draft(ctx, from, pasted); err != nil {
			return m, err
		}
	}
	if window := s.Model.Config.Window; s.Model.SurelyOver(text, window) {
		return m, s.Terms.budget.OverL1(window+1, fmt.Sprintf("the question has %d bytes", len(text)))
	}
	m.Typed, err = writer.Draft(ctx, writer.Spoken(record.UserMessage), text)
	return m, err
}

// Remember adds a turn that took place elsewhere to the conversation.
func (s *Session) Remember(ctx context.Context, message, reply string) error {
	m, err := s.Split(ctx, message, "")
	if err != nil {
		return err
	}
	_, err = s.Writer().Commit(ctx, ledger.Turn{Message: m.Typed, Pasted: m.Pasted, Reply: reply})
	return err
}

// warn says what became of the pasted text.
func (m Message) warn(w *Warnings) {
	switch {
	case m.Pasted != nil && m.Pasted.State != record.Active:
		w.Add("the pasted text is quarantined: %s", m.Pasted.Note)
	case m.Divided:
		w.Add("by its position, a request of %d tokens is taken as the command, and the other %d as data", m.Typed.Tokens, m.Pasted.Tokens)
	}
}

// readBack returns, as data, as much of the typed words as fits so many tokens. It stands beside the
// summary that strict triage has admitted in their place.
func (m Message) readBack(c view.Composer, tokens int) (spans []view.Span) {
	for _, piece := range m.Typed.Spans {
		s := c.Scratch(piece.Text)
		s.Name, s.Mount, s.FirstLine, s.LastLine = "(the message)", ledger.Pasted, piece.FirstLine, piece.LastLine
		if len(s.IDs) <= tokens {
			spans, tokens = append(spans, s), tokens-len(s.IDs)
		}
	}
	return spans
}
