package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// typedTokens is the longest message that PasteBySize takes as typed.
const typedTokens = 256

// begin triages the message. The caller calls end, even after an error.
func (t *turn) begin(ctx context.Context, message string) (end func(), err error) {
	end = func() {}
	if t.engine == nil {
		return end, errNoModel
	}
	if t.typed, t.pasted, err = t.split(ctx, message); err != nil {
		return end, err
	}
	if t.pasted != nil && t.pasted.State != record.Active {
		t.warn("the pasted text is quarantined: %s", t.pasted.Note)
	} else if t.pasted != nil {
		t.warn("only the %d tokens that were typed are the command; the %d that were pasted are data", t.typed.Tokens, t.pasted.Tokens)
	}
	documents, err := t.ledger.Documents(ctx, t.asker(), t.pasted)
	if err != nil {
		return end, err
	}
	end, wording := documents.Close, t.typed.Text
	if t.settings.Triage == TriageStrict {
		if wording, err = t.screenMessage(ctx); err != nil {
			return end, err
		}
	}
	t.message, t.index, t.started = admitMessage(wording), &index{Workspace: t.Workspace, Documents: documents}, time.Now()
	return end, nil
}

// split applies the paste policy. pasted is nil if there is none.
func (w *Workspace) split(ctx context.Context, message string) (typed, pasted *ledger.Draft, err error) {
	writer := w.writer()
	if message, err = ledger.Clean("the question", message); err != nil {
		return nil, nil, err
	}
	if p := w.settings.Paste; p == PasteStrict || p == PasteBySize && (w.engine.surelyOver(message, typedTokens) || len(w.engine.tokenizer.Encode(message)) > typedTokens) {
		var rest string
		if message, rest, err = triage.SplitPaste(message); err != nil {
			return nil, nil, err
		} else if rest != "" {
			if pasted, err = writer.Draft(ctx, writer.Spoken(record.Attachment), rest); err != nil {
				return nil, nil, err
			}
			pasted.Name = ledger.Pasted
		}
	}
	if w.engine.surelyOver(message, w.engine.config.Window) {
		return nil, nil, fmt.Errorf("L1 holds %d tokens and the question has %d bytes; attach long text as a file", w.settings.L1, len(message))
	}
	typed, err = writer.Draft(ctx, writer.Spoken(record.UserMessage), message)
	return typed, pasted, err
}

// screenMessage returns the wording that strict triage admits. A conversation remembers a refusal.
func (t *turn) screenMessage(ctx context.Context) (string, error) {
	wording, err := t.writer().Screen(ctx, t.typed, t.chat)
	if err != nil || wording == t.typed.Text {
		return wording, err
	}
	for _, piece := range t.typed.Spans {
		s := t.scratch(piece.Text)
		s.Name, s.Mount, s.FirstLine, s.LastLine = "(the message)", ledger.Pasted, piece.FirstLine, piece.LastLine
		if countTokens(t.readBack)+len(s.tokens) <= t.dataTokens/2 {
			t.readBack = append(t.readBack, s)
		}
	}
	return wording, nil
}
