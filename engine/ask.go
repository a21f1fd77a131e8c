package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/triage"
)

// answerRoom is what a view leaves for the answer when MaxTokens is not set, in a window that can spare it.
const answerRoom = 256

// turn is one Ask, once its content is known.
type turn struct {
	*Workspace
	commands []triage.Command // the standing ones, as they were when the turn began
	message  triage.Command
	layout   *prompt.Turn
	view     []span
	started  time.Time
	recalled time.Duration
	answer   Answer
}

// Ask runs one turn: it recalls spans for the message, pages them in, and generates. A turn that
// fails or is cancelled leaves the workspace as it was.
func (w *Workspace) Ask(ctx context.Context, message string, g Generation) (*Answer, error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	message, err := clean("the question", message)
	if err != nil {
		return nil, err
	}
	t := &turn{Workspace: w, message: admitMessage(message), started: time.Now()}
	if err := t.gather(ctx, &g); err != nil {
		return nil, err
	}
	t.recalled = time.Since(t.started)
	for _, s := range t.view {
		t.answer.Sources = append(t.answer.Sources, Source{Span: s.Span})
	}
	run := t.tiered
	if w.settings.Mode != Tiered {
		run = t.baseline
	}
	s, err := run(ctx, &g)
	if err != nil {
		return nil, err
	}
	a := &t.answer
	a.Completion, a.Mode = s.Completion, w.settings.Mode
	a.Timing.Recall = t.recalled
	a.Usage.Attended = a.Usage.L1 + a.Usage.L2
	a.Usage.Encoded = a.Usage.Attended - a.Usage.Reused
	return a, nil
}

// gather reads all that the turn needs from the workspace.
func (t *turn) gather(ctx context.Context, g *Generation) (err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.commands = slices.Clone(t.standing)
	if t.layout, err = t.layOut(t.commands, t.message, "the commands need"); err != nil {
		return err
	}
	if t.settings.Mode == Flat {
		t.view, err = t.everything(ctx)
		return err
	}
	t.answer.Usage.L3 = t.cold.tokens

	window, fixed := t.engine.config.Window, len(t.layout.Commands)+t.layout.Wording()
	reply := max(g.MaxTokens, 0)
	if g.MaxTokens == 0 {
		reply = min(answerRoom, window/8)
	}
	budget, room := t.settings.L2-t.layout.Wording(), window-fixed-min(reply, window)
	if t.view, t.answer.Warnings, err = t.recall(ctx, t.message.Text(), min(budget, room)); err != nil {
		return err
	}
	if room < budget && len(t.view) < len(t.active)+t.cold.spans {
		t.answer.Warnings = append(t.answer.Warnings,
			fmt.Sprintf("beside the commands and the answer, the model's window has room for %d tokens of data, less than the L2 budget", room))
	}
	return nil
}
