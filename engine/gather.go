package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/record"
)

const (
	// answerRoom is what a view leaves for the answer when MaxTokens is not set, in a window that can spare it.
	answerRoom = 256
	// A conversation may fill so many hundredths of the window, and is warned at the other two.
	fullPercent, highPercent, warnPercent = 95, 85, 70
)

// gather reads all that the turn needs from the workspace, and sets its view: the history, the
// recalled spans, and then L2's own records.
func (t *turn) gather(ctx context.Context, g *Generation) (err error) {
	standing, err := t.ledger.Commands(ctx, t.asker())
	if err != nil {
		return err
	}
	t.commands, t.lineage = standing.Commands, standing.Records
	if t.chat {
		if t.last, err = t.ledger.Dialogue(t.asker()).Last(ctx); err != nil {
			return err
		}
	}
	if t.layout, err = t.layOut(t.commands, t.message, t.last > 0, "the commands need"); err != nil {
		return err
	}
	if t.cold, err = t.index.Size(ctx); err != nil {
		return err
	}
	t.warnWithheld(standing.Withheld, "commands and pins")
	t.warnWithheld(t.cold.Withheld, "documents")
	stored, err := t.index.In(ctx, record.L2)
	if err != nil {
		return err
	}
	active := append(t.newSpans(stored), t.readBack...)

	window, reply := t.engine.config.Window, max(g.MaxTokens, 0)
	if g.MaxTokens == 0 {
		reply = min(answerRoom, window/8)
	}
	usable := window
	if t.chat {
		usable = window * fullPercent / 100
		if need := len(t.layout.Commands) + len(t.layout.Reply) + reply; need > usable {
			return fmt.Errorf("the commands and the answer need %d tokens, over %d%% of the model's window of %d, and commands are never evicted; revoke some, or lower -n", need, fullPercent, window)
		}
	}
	budget := t.settings.L2 - t.layout.Wording()
	free := min(usable-len(t.layout.Commands)-t.layout.Wording()-min(reply, window), window-len(t.format.Frame))
	left := room{min(budget, free), maxSpans(t.settings.L2)}
	if t.settings.Mode == Flat {
		return t.gatherFlat(ctx, active, free)
	}
	t.answer.Usage.L3 = t.cold.Tokens

	noRoom := fmt.Errorf("the commands and the answer leave no room for data in the model's window of %d tokens; shorten them, or lower -n", window)
	if budget < free {
		noRoom = fmt.Errorf("L2 holds %d tokens, too few for the data of this turn; raise --l2", t.settings.L2)
	}
	if len(active) > 0 && !left.take(active...) {
		return noRoom
	}
	history, err := t.gatherHistory(ctx, &left, t.cold.Spans+len(active) > 0, free < budget)
	if err != nil {
		return err
	}
	var recalled []span
	if t.cold.Spans > 0 {
		if recalled, err = t.recall(ctx, left, active); err != nil {
			return err
		}
		switch nothing := len(recalled) == 0; {
		case nothing && len(active)+len(history) == 0:
			return noRoom
		case nothing && left.tokens < t.spanSize():
			t.warn("trusted results, pins and history fill L2, so nothing was recalled from L3; raise --l2")
		case free < budget && len(recalled) < t.cold.Spans:
			t.warn("beside the commands and the answer, the model's window has room for %d tokens of data, less than the L2 budget", free)
		}
	}
	t.view = slices.Concat(history, recalled, active)
	return nil
}

func (t *turn) warnWithheld(n int, what string) {
	if n > 0 {
		t.warn("%d of the %s are withheld by their expiry, tenant, sensitivity, purpose, scope or confidence", n, what)
	}
}

// gatherHistory takes room for the latest turns and for older ones that match, and sets the first query.
func (t *turn) gatherHistory(ctx context.Context, left *room, documents, pressed bool) (history []span, err error) {
	dialogue := t.ledger.Dialogue(t.asker())
	if t.last > 0 {
		fit := room{min(t.historyBudget(documents), left.tokens), left.spans / 2}
		if t.cold.Spans > 0 && t.settings.Mode != Flat { // one span of a document comes first
			fit.tokens = min(fit.tokens, left.tokens-min(t.settings.Span, t.cold.Tokens+spanMargin*t.cold.Spans))
		}
		if history, err = t.latest(ctx, dialogue, t.last, fit); err != nil {
			return nil, err
		}
		left.take(history...)
		if t.rotated = pressed && fit.tokens < t.historyBudget(documents) && (len(history) == 0 || history[0].Turn > 1); t.rotated {
			t.warn("the oldest turns were rotated out, to stay under %d%% of the model's window; pins and commands stay word for word", fullPercent)
		}
	}
	if len(t.queries) == 0 {
		t.queries = []string{query(t.message.Text(), history)}
	}
	if t.last == 0 || t.settings.Mode == Flat {
		return history, nil
	}
	size, err := dialogue.Size(ctx)
	if err != nil {
		return nil, err
	}
	t.answer.Usage.L3 += size.Tokens
	t.warnWithheld(size.Withheld, "earlier messages and replies")
	fit := room{left.tokens, left.spans / 2}
	if t.cold.Spans > 0 {
		fit.tokens = min(t.dataTokens/4, left.tokens-t.settings.Span)
	}
	all, err := t.withEarlier(ctx, dialogue, history, fit)
	left.take(slices.DeleteFunc(slices.Clone(all), func(s span) bool { return hasSpan(history, s.ID) })...)
	return all, err
}
