package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

const (
	// pastedName names pasted text, and the mount that holds it until the turn has succeeded.
	pastedName = "(pasted)"
	// typedTokens is the longest message that PasteBySize takes as typed.
	typedTokens = 256
)

// begin triages the message. The caller calls end, even after an error.
func (t *turn) begin(ctx context.Context, message string) (end func(), err error) {
	end = func() {}
	if t.engine == nil {
		return end, errNoModel
	}
	if t.typed, t.pasted, err = t.split(ctx, message); err != nil {
		return end, err
	}
	var mounts []mount
	if t.pasted != nil && t.pasted.State != record.Active {
		t.warn("the pasted text is quarantined: %s", t.pasted.Note)
	} else if t.pasted != nil {
		pasted, err := store.Open(ctx, store.Location{})
		if err != nil {
			return end, err
		}
		t.warn("only the %d tokens that were typed are the command; the %d that were pasted are data", t.typed.Tokens, t.pasted.Tokens)
		end, mounts = func() { _ = pasted.Close() }, []mount{{pastedName, pasted}} // it is in memory
		if _, err := pasted.Add(ctx, t.pasted.Record, t.pasted.text, t.pasted.spans); err != nil {
			return end, err
		}
	}
	wording := t.typed.text
	if t.settings.Triage == TriageStrict {
		if wording, err = t.screenMessage(ctx); err != nil {
			return end, err
		}
	}
	t.message, t.index, t.started = admitMessage(wording), t.newIndex(mounts...), time.Now()
	return end, nil
}

// split applies the paste policy. pasted is nil if there is none.
func (w *Workspace) split(ctx context.Context, message string) (typed, pasted *entry, err error) {
	if message, err = clean("the question", message); err != nil {
		return nil, nil, err
	}
	if p := w.settings.Paste; p == PasteStrict || p == PasteBySize && (w.engine.surelyOver(message, typedTokens) || len(w.engine.tokenizer.Encode(message)) > typedTokens) {
		var rest string
		if message, rest, err = triage.SplitPaste(message); err != nil {
			return nil, nil, err
		} else if rest != "" {
			if pasted, err = w.newEntry(w.spoken(record.Attachment), rest); err != nil {
				return nil, nil, err
			}
			pasted.Name = pastedName
			w.cut(ctx, pasted)
		}
	}
	if w.engine.surelyOver(message, w.engine.config.Window) {
		return nil, nil, fmt.Errorf("L1 holds %d tokens and the question has %d bytes; attach long text as a file", w.settings.L1, len(message))
	}
	if typed, err = w.newEntry(w.spoken(record.UserMessage), message); err == nil {
		w.cut(ctx, typed)
	}
	return typed, pasted, err
}

// spoken returns the provenance of what is said under the workspace's Access.
func (w *Workspace) spoken(channel record.Channel) record.Provenance {
	a := w.settings.Access
	return record.Provenance{Channel: channel, Owner: a.User, Purpose: a.Purpose, Scope: a.Scope}
}

// screenMessage returns the wording that strict triage admits. A conversation remembers a refusal.
func (t *turn) screenMessage(ctx context.Context) (string, error) {
	e := *t.typed
	if r, err := t.duplicate(ctx, t.store, &e); err != nil || r.State == record.Refused {
		return "", cmp.Or(err, refusal(r))
	}
	e.Tier, e.State = record.L1, record.Active
	wording, err := t.gate(ctx, &e)
	if err == nil && e.State == record.Refused && t.chat {
		err = t.store.Atomically(ctx, func(tx *store.Store) error {
			_, err := t.admit(ctx, tx, &e)
			return err
		})
	}
	if err = cmp.Or(err, refusal(e.Record)); err != nil || wording == nil {
		return e.text, err
	}
	for _, piece := range e.spans {
		s := t.scratch(piece.Text)
		s.Name, s.Mount, s.FirstLine, s.LastLine = "(the message)", pastedName, piece.FirstLine, piece.LastLine
		if countTokens(t.readBack)+len(s.tokens) <= t.dataTokens/2 {
			t.readBack = append(t.readBack, s)
		}
	}
	return wording.text, nil
}
