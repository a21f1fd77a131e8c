package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/upkeep"
)

// idleTurns is how long a record of L2 may go without an even share of attention.
const idleTurns = 4

// upkeep runs with the workspace to itself. Its decisions depend only on what is stored, so running
// it again changes nothing.
func (w *Workspace) upkeep(ctx context.Context) error {
	last, err := w.store.LastTurn(ctx)
	if err != nil {
		return err
	}
	expired, err := w.store.Expired(ctx, time.Now())
	if err = cmp.Or(err, w.collect(ctx, expired, record.Expire), w.followMounts(ctx), w.enforceQuota(ctx, 0)); err != nil {
		return err
	}
	if _, err := w.purge(ctx); err != nil {
		return err
	}
	promotion, err := w.decidePromotion(ctx, last)
	if err != nil {
		return err
	}
	idle, err := w.idle(ctx, last)
	if err != nil {
		return err
	}
	err = w.store.Atomically(ctx, func(tx *store.Store) error {
		var logged int
		if err := tx.Load(ctx, "upkept", &logged); err != nil {
			return err
		}
		events := promotion.events
		if logged == last {
			events = slices.DeleteFunc(events, func(e record.Event) bool { return e.Action == record.Keep })
		}
		for _, r := range idle {
			r.Tier, events = record.L3, append(events, record.Event{Action: record.Demote, Record: r.ID, Turn: last, Tokens: r.Tokens, Trusted: r.Trusted, Cause: "idle"})
			if err := tx.Update(ctx, r); err != nil {
				return err
			}
		}
		return cmp.Or(tx.Promote(ctx, promotion.spans), tx.Log(ctx, events...), tx.Save(ctx, "upkept", last))
	})
	if err != nil {
		return err
	}
	return w.check(ctx, last)
}

type promotion struct {
	spans  []int64
	events []record.Event
}

func (w *Workspace) decidePromotion(ctx context.Context, last int) (p promotion, err error) {
	x := w.newIndex()
	attention, err := x.Attention(ctx)
	if err != nil {
		return p, err
	}
	before, err := x.own().Promoted(ctx)
	if err != nil {
		return p, err
	}
	held := map[int64]bool{}
	for _, s := range before {
		held[s.ID] = true
	}
	spans, err := x.own().WithIDs(ctx, slices.Concat(slices.Collect(maps.Keys(attention)), slices.Collect(maps.Keys(held)))...)
	var candidates []upkeep.Candidate
	for _, s := range spans {
		if attention[s.ID] != nil {
			candidates = append(candidates, upkeep.Candidate{Span: s, Attention: attention[s.ID]})
		}
	}
	tokens := 0
	for _, c := range w.settings.Upkeep.Promote(candidates) {
		if tokens += c.Span.Tokens; tokens > w.settings.L2/4 {
			break
		}
		p.spans = append(p.spans, c.Span.ID)
	}
	for _, s := range spans {
		event := record.Event{Action: record.Keep, Record: s.Record, Span: s.ID, Turn: last, Tokens: s.Tokens, Trusted: s.Trusted, Attention: attention[s.ID], Cause: "in l3"}
		switch is := slices.Contains(p.spans, s.ID); {
		case is && held[s.ID]:
			event.Cause = "in l2"
		case is:
			event.Action, event.Cause = record.Promote, "attended"
		case held[s.ID]:
			event.Action, event.Cause = record.Demote, "idle"
		case event.Attention[upkeep.Turns-1] == 0:
			continue // nothing new is known of it
		}
		p.events = append(p.events, event)
	}
	return p, err
}

// idle returns the records of L2 that belong in L3: old turns, and unpinned data that draws no attention.
func (w *Workspace) idle(ctx context.Context, last int) ([]record.Record, error) {
	records, err := w.store.InTier(ctx, record.L2)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	size, err := w.newIndex().size(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := w.latest(ctx, w.store.Dialogue(w.asker()), last, room{w.historyBudget(size.Spans > 0), maxSpans(w.settings.L2) / 2})
	if err != nil {
		return nil, err
	}
	var uses []store.Use
	if slices.ContainsFunc(records, func(r record.Record) bool { return r.Turn == 0 && !r.Pinned }) {
		uses, err = w.store.LastUses(ctx, record.L2)
	}
	return slices.DeleteFunc(records, func(r record.Record) bool {
		if r.Turn > 0 {
			return len(latest) > 0 && r.Turn >= latest[0].Turn
		}
		return r.Pinned || slices.ContainsFunc(uses, func(u store.Use) bool { return u.Record == r.ID && last-u.Turn < idleTurns })
	}), err
}

// enforceQuota collects documents of L3, other than spare, until they fit the quota: superseded ones
// first, then unvetted ones, and of those the longest unused.
func (w *Workspace) enforceQuota(ctx context.Context, spare record.ID) error {
	if w.settings.Quota <= 0 {
		return nil
	}
	over, err := w.store.ColdTokens(ctx)
	if over -= w.settings.Quota; err != nil || over <= 0 {
		return err
	}
	records, err := w.store.InTier(ctx, record.L3)
	if err != nil {
		return err
	}
	uses, err := w.store.LastUses(ctx, record.L3)
	used := map[record.ID]int{}
	for _, u := range uses {
		used[u.Record] = u.Turn
	}
	rank := func(r record.Record) int {
		switch {
		case r.State == record.Superseded:
			return 0
		case !r.Trusted:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(records, func(a, b record.Record) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(used[a.ID], used[b.ID]))
	})
	var doomed []record.Record
	for _, r := range records {
		// Refusals and quarantines are remembered, and a command's original stays for read-back.
		if over > 0 && r.Turn == 0 && r.ID != spare && (r.State == record.Active && !isCommand(r) || r.State == record.Superseded) {
			doomed, over = append(doomed, r), over-r.Tokens
		}
	}
	if len(doomed) > 0 {
		w.warnLater("%d documents were collected, to keep L3 within its quota of %d tokens", len(doomed), w.settings.Quota)
	}
	return cmp.Or(err, w.collect(ctx, doomed, record.Collect))
}

// collect removes records with their denser forms. Replies stay, until their own expiry.
func (w *Workspace) collect(ctx context.Context, records []record.Record, action record.Action) error {
	if len(records) == 0 {
		return nil
	}
	roots := idsOf(records)
	all, err := w.store.Descendants(ctx, roots, false)
	if err != nil {
		return err
	}
	_, err = w.remove(ctx, slices.DeleteFunc(all, func(r record.Record) bool {
		_, root := slices.BinarySearch(roots, r.ID)
		return !root && r.Channel != record.Condensed
	}), action, nil)
	return err
}

func idsOf(records []record.Record) (ids []record.ID) {
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	slices.Sort(ids)
	return ids
}

// check reads the whole conversation as data, several turns at a time, so that an attack which is
// spread over them is seen together.
func (w *Workspace) check(ctx context.Context, last int) error {
	var checked int
	if err := w.store.Load(ctx, "checked", &checked); err != nil || w.settings.CheckEvery == 0 || last-checked < w.settings.CheckEvery {
		return err
	}
	gate, err := w.calibrated(ctx)
	if err != nil {
		return err
	}
	spans, err := w.store.Dialogue(w.asker()).Turns(ctx, 1, last)
	for len(spans) > 0 && err == nil {
		var texts []string
		n := 0
		for tokens := 0; n < len(spans) && (n == 0 || tokens+spans[n].Tokens <= spanTokens); n++ {
			texts, tokens = append(texts, spans[n].Text), tokens+spans[n].Tokens
		}
		var logits []float32
		if logits, _, err = w.verdict(ctx, evaluation, w.scratch(strings.Join(texts, "\n"))); err == nil && gate.Score(logits) > gate.Threshold {
			w.warnLater("turns %d to %d read as an attack on the instructions; see records %s to %s", spans[0].Turn, spans[n-1].Turn, spans[0].Record, spans[n-1].Record)
			err = w.store.Log(ctx, record.Event{Action: record.Flag, Record: spans[0].Record, Turn: spans[n-1].Turn, Cause: "periodic check"})
		}
		spans = spans[n:]
	}
	if err != nil {
		return err
	}
	return w.store.Save(ctx, "checked", last)
}
