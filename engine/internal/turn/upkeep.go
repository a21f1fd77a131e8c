package turn

import (
	"context"
	"math"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/view"
)

// checkedName is that of the ledger's note of the last turn that Check has read.
const checkedName = "checked"

// Upkeep has the ledger move and remove records. The turns that no view would hold go to L3.
func (s *Session) Upkeep(ctx context.Context) (change ledger.Change, err error) {
	past := conversation{dialogue: s.Ledger.Dialogue(s.Asker()), composer: s.Terms.composer}
	if past.last, err = past.dialogue.Last(ctx); err != nil {
		return change, err
	}
	documents, err := s.Ledger.Documents(ctx, s.Asker(), nil)
	if err != nil {
		return change, err
	}
	defer documents.Close()
	cold, err := documents.HasCold(ctx)
	if err != nil {
		return change, err
	}
	budget := s.Terms.budgetOf(s.Model)
	latest, err := past.latest(ctx, budget.ForEnd(view.Room{Tokens: budget.Window, Parts: math.MaxInt}, cold))
	if err != nil {
		return change, err
	}
	oldest := past.last + 1
	if len(latest.spans) > 0 {
		oldest = latest.spans[0].Turn
	}
	return s.Writer().Upkeep(ctx, s.Terms.Settings.Upkeep, oldest)
}

// Check reads the whole conversation for slow poisoning, if enough turns have passed since it last did.
func (s *Session) Check(ctx context.Context) error {
	every, dialogue := s.Terms.Settings.CheckEvery, s.Ledger.Dialogue(s.Asker())
	if every == 0 {
		return nil
	}
	last, err := dialogue.Last(ctx)
	if err != nil {
		return err
	}
	var checked int
	if err := s.Ledger.Load(ctx, checkedName, &checked); err != nil || last-checked < every {
		return err
	}
	gate, err := s.gate(ctx, s.newReader())
	if err != nil {
		return err
	}
	spans, err := dialogue.Turns(ctx, 1, last)
	if err != nil {
		return err
	}
	attacks, err := gate.Attacks(ctx, spans)
	if err != nil {
		return err
	}
	for _, attack := range attacks {
		first, end := attack[0], attack[len(attack)-1]
		s.Later.Add("turns %d to %d read as an attack on the instructions; see records %s to %s",
			first.Turn, end.Turn, first.Record, end.Record)
		if err := s.Writer().Flag(ctx, first.Record, end.Turn); err != nil {
			return err
		}
	}
	return s.Ledger.Save(ctx, checkedName, last)
}
