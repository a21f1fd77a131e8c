package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/upkeep"
)

// idleTurns is how long a record of L2 may go without an even share of attention.
const idleTurns = 4

// Upkeep removes what has expired, been revoked in a mount or exceeds the quota. It then has the policy
// choose the spans to hold in L2, and demotes idle data and the turns before oldest. Its decisions depend
// only on what is stored, so running it again changes nothing. What it has removed stays so after an error.
func (w *Writer) Upkeep(ctx context.Context, policy upkeep.Policy, oldest int) (Change, error) {
	if err := w.ready(); err != nil {
		return Change{}, err
	}
	change, err := w.transact(ctx, false, func(t *transaction) error {
		if err := t.expire(ctx); err != nil {
			return err
		}
		if err := t.followMounts(ctx, w.ledger.mounts); err != nil {
			return err
		}
		return t.finish(ctx, 0)
	})
	if err != nil {
		return change, err
	}
	s := w.ledger.store
	var m moves
	if m.turn, err = s.LastTurn(ctx); err != nil {
		return change, err
	}
	if err := m.promote(ctx, s, policy, w.ledger.model.Promotion); err != nil {
		return change, err
	}
	if err := m.demote(ctx, s, oldest); err != nil {
		return change, err
	}
	return change, s.Atomically(ctx, func(tx *store.Store) error { return m.apply(ctx, tx) })
}

// expire removes the records whose time is up, and all that was derived from them.
func (t *transaction) expire(ctx context.Context) error {
	expired, err := t.store.Expired(ctx, time.Now())
	if err != nil || len(expired) == 0 {
		return err
	}
	if expired, err = t.store.Descendants(ctx, idsOf(expired), false); err != nil {
		return err
	}
	return t.remove(ctx, expired, record.Expire)
}

// moves is what upkeep has decided after a turn.
type moves struct {
	turn     int
	promoted []int64
	demoted  []record.Record
	events   []record.Event
}

// promote chooses spans of at most so many tokens. Labels play no part, as each turn checks them.
func (m *moves) promote(ctx context.Context, s *store.Store, policy upkeep.Policy, tokens int) error {
	attention, err := attentionBySpan(ctx, s)
	if err != nil {
		return err
	}
	before, err := s.AllDocuments().Promoted(ctx)
	if err != nil {
		return err
	}
	held := map[int64]bool{}
	for _, span := range before {
		held[span.ID] = true
	}
	spans, err := s.AllDocuments().WithIDs(ctx, slices.AppendSeq(slices.Collect(maps.Keys(attention)), maps.Keys(held))...)
	if err != nil {
		return err
	}
	var candidates []upkeep.Candidate
	for _, span := range spans {
		if attention[span.ID] != nil {
			candidates = append(candidates, upkeep.Candidate{Span: span, Attention: attention[span.ID]})
		}
	}
	for _, c := range policy.Promote(candidates) {
		if tokens -= c.Span.Tokens; tokens < 0 {
			break
		}
		m.promoted = append(m.promoted, c.Span.ID)
	}
	for _, span := range spans {
		m.note(span, attention[span.ID], held[span.ID])
	}
	return nil
}

// note adds the event for a span that was, or was not, held in L2 before.
func (m *moves) note(s record.Span, attention []float64, held bool) {
	event := record.Event{Record: s.Record, Span: s.ID, Turn: m.turn, Tokens: s.Tokens, Trusted: s.Trusted, Attention: attention}
	switch promoted := slices.Contains(m.promoted, s.ID); {
	case promoted && held:
		event.Action, event.Cause = record.Keep, "in l2"
	case promoted:
		event.Action, event.Cause = record.Promote, "attended"
	case held:
		event.Action, event.Cause = record.Demote, "idle"
	case attention[upkeep.Turns-1] == 0:
		return // nothing new is known of it
	default:
		event.Action, event.Cause = record.Keep, "in l3"
	}
	m.events = append(m.events, event)
}

// demote chooses the records of L2 that belong in L3: the turns before oldest, and unpinned data that draws no attention.
func (m *moves) demote(ctx context.Context, s *store.Store, oldest int) error {
	records, err := s.InTier(ctx, record.L2)
	if err != nil {
		return err
	}
	var used map[record.ID]int
	if slices.ContainsFunc(records, func(r record.Record) bool { return r.Turn == 0 && !r.Pinned }) {
		if used, err = s.LastUses(ctx, record.L2); err != nil {
			return err
		}
	}
	for _, r := range records {
		if r.Turn > 0 && r.Turn < oldest || r.Turn == 0 && !r.Pinned && m.turn-used[r.ID] >= idleTurns {
			m.demoted = append(m.demoted, r)
			m.events = append(m.events,
				record.Event{Action: record.Demote, Record: r.ID, Turn: m.turn, Tokens: r.Tokens, Trusted: r.Trusted, Cause: "idle"})
		}
	}
	return nil
}

func (m *moves) apply(ctx context.Context, tx *store.Store) error {
	var logged int
	if err := tx.Load(ctx, "upkept", &logged); err != nil {
		return err
	}
	if logged == m.turn {
		m.events = slices.DeleteFunc(m.events, func(e record.Event) bool { return e.Action == record.Keep })
	}
	for _, r := range m.demoted {
		r.Tier = record.L3
		if err := tx.Update(ctx, r); err != nil {
			return err
		}
	}
	if err := tx.Promote(ctx, m.promoted); err != nil {
		return err
	}
	if err := tx.Log(ctx, m.events...); err != nil {
		return err
	}
	return tx.Save(ctx, "upkept", m.turn)
}
