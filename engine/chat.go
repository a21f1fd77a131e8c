package engine

import (
	"context"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/record"
)

// Chat is Ask as the next turn of the conversation. It sees the latest turns, and older ones that
// match. When it returns, the message and the answer are records; upkeep then runs behind it.
func (w *Workspace) Chat(ctx context.Context, message string, g Generation) (a *Answer, err error) {
	t := &turn{Workspace: w, chat: true}
	w.mu.Lock()
	defer func() { t.afterwards(ctx, w.mu.Unlock, err == nil) }()
	if err := w.ledger.Writable(); err != nil {
		return nil, err
	}
	if a, err = t.ask(ctx, message, &g); err == nil {
		a.Record, err = t.commit(ctx, a)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Remember adds a turn that took place elsewhere to the conversation. The reply may be empty.
func (w *Workspace) Remember(ctx context.Context, message, reply string) error {
	if w.engine == nil {
		return errNoModel
	}
	_, err := w.write(ctx, func(l *ledger.Writer) (change ledger.Change, err error) {
		turn := ledger.Turn{Reply: reply}
		if turn.Message, turn.Pasted, err = w.split(ctx, message); err == nil {
			_, err = l.Commit(ctx, turn)
		}
		return change, err
	})
	return err
}

// commit makes records of a turn.
func (t *turn) commit(ctx context.Context, a *Answer) (record.ID, error) {
	turn := ledger.Turn{Message: t.typed, Pasted: t.pasted, Reply: a.Text + t.evidence, Note: a.Verification, Commands: t.lineage, Rotated: t.rotated}
	for _, s := range a.Sources {
		turn.Read = append(turn.Read, ledger.Reading{Span: s.Span, Attention: s.Attention})
	}
	return t.writer().Commit(ctx, turn)
}
