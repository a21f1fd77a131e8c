package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// draftTokens is how much of an answer is drafted before another hop.
const draftTokens = 32

// turn is one Ask or Chat.
type turn struct {
	*Workspace
	chat    bool
	started time.Time

	message triage.Command
	// typed is the message as the history will keep it, and pasted what the paste policy took out of it.
	typed, pasted *ledger.Draft
	readBack      []span // the original, if strict triage admitted a summary
	index         *index

	commands []triage.Command // the standing ones
	lineage  []record.ID      // their records
	last     int              // the latest turn of the history, or 0
	cold     ledger.Size
	queries  []string // one for each hop
	rankings [][]recall.Hit
	sampled  bool
	rotated  bool
	layout   *prompt.Turn
	view     []span

	evidence   string
	unarchived []kvcache.Key
	warnings   []string
	answer     Answer
}

func (t *turn) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// Ask runs one turn outside the conversation, which it neither sees nor joins: it recalls spans for
// the message, pages them in, and generates. A turn that fails or is cancelled leaves the workspace
// as it was.
func (w *Workspace) Ask(ctx context.Context, message string, g Generation) (*Answer, error) {
	t := &turn{Workspace: w}
	w.mu.RLock()
	defer t.afterwards(ctx, w.mu.RUnlock, false)
	return t.ask(ctx, message, &g)
}

// afterwards keeps the workspace's lock for the work that follows an answer, off the caller's path.
func (t *turn) afterwards(ctx context.Context, unlock func(), upkeep bool) {
	if !upkeep && len(t.unarchived) == 0 {
		unlock()
		return
	}
	go func() {
		defer unlock()
		ctx := context.WithoutCancel(ctx)
		t.putInArchive(ctx, t.unarchived)
		if !upkeep {
			return
		}
		if err := t.upkeep(ctx); err != nil {
			t.warnLater("upkeep failed, and will be tried again after the next turn: %v", err)
		}
	}()
}

func (t *turn) ask(ctx context.Context, message string, g *Generation) (*Answer, error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	end, err := t.begin(ctx, message)
	defer end()
	if err != nil {
		return nil, err
	}
	for hop := 1; ; hop++ {
		if err := t.gather(ctx, g); err != nil {
			return nil, err
		}
		if hop >= t.settings.Hops || len(t.rankings) == 0 || t.sampled {
			break
		}
		draft, err := t.run(ctx, t.settings.Mode, &Generation{MaxTokens: min(draftTokens, t.engine.config.Window/16)})
		if err != nil {
			return nil, err
		}
		t.queries = append(t.queries, t.queries[0]+" "+draft.Text)
	}
	recalled, cold := time.Since(t.started), t.answer.Usage.L3
	a, err := t.run(ctx, t.settings.Mode, g)
	if err != nil {
		return nil, err
	}
	a.Timing.Recall, a.Usage.L3 = recalled, cold
	t.noteDisputes(a)
	for _, percent := range []int{highPercent, warnPercent} {
		if window := t.engine.config.Window; 100*(a.Usage.Attended+len(a.Tokens)) >= percent*window {
			t.warn("the turn filled over %d%% of the model's window of %d tokens", percent, window)
			break
		}
	}
	if t.settings.Verify != VerifyOff {
		if err := t.verify(ctx, a); err != nil {
			return nil, err
		}
	}
	a.Warnings = append(t.warnings, t.takeWarnings()...)
	return a, nil
}

// run answers from the view.
func (t *turn) run(ctx context.Context, mode Mode, g *Generation) (*Answer, error) {
	t.answer = Answer{Mode: mode}
	for _, s := range t.view {
		t.answer.Sources = append(t.answer.Sources, Source{Span: s.Span})
	}
	generate := t.tiered
	if mode != Tiered {
		generate = t.baseline
	}
	s, err := generate(ctx, g)
	if err != nil {
		return nil, err
	}
	a := t.answer
	a.Completion = s.Completion
	a.Usage.Attended = a.Usage.L1 + a.Usage.L2
	a.Usage.Encoded = a.Usage.Attended - a.Usage.Reused
	return &a, nil
}

// Preview returns the spans that Ask would have in its first view, and generates nothing.
func (w *Workspace) Preview(ctx context.Context, message string) (spans []record.Span, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	t := &turn{Workspace: w}
	end, err := t.begin(ctx, message)
	defer end()
	if err == nil {
		err = t.gather(ctx, &Generation{})
	}
	for _, s := range t.view {
		spans = append(spans, s.Span)
	}
	return spans, err
}
