package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
)

// SetQuota bounds the tokens of L3's documents, and collects and returns those that are over it. 0 is no bound.
func (w *Writer) SetQuota(ctx context.Context, tokens int) (Change, error) {
	if tokens < 0 {
		return Change{}, fmt.Errorf("a quota is a number of tokens, or 0 for none, not %d", tokens)
	}
	change, err := w.transactOnAll(ctx, func(t *transaction) (err error) {
		var stored Saved // to which an import may have added
		if err := t.store.Load(ctx, savedName, &stored); err != nil {
			return err
		}
		stored.Settings.Quota, t.quota = tokens, tokens
		if err := t.store.Save(ctx, savedName, stored); err != nil {
			return err
		}
		collected, err := t.enforceQuota(ctx, 0)
		if err != nil {
			return err
		}
		return t.report(ctx, idsOf(collected))
	})
	if err == nil {
		saved := w.ledger.Saved()
		saved.Settings.Quota = tokens
		w.ledger.saved.Store(&saved)
	}
	return change, err
}

// checkQuota refuses a document that is over the quota by itself.
func checkQuota(subject string, tokens, quota int) error {
	if quota <= 0 || tokens <= quota {
		return nil
	}
	return &setting.LimitError{
		Bound: setting.QuotaBudget, Limit: quota, Need: tokens, Ways: []setting.Way{setting.Raise(setting.Quota)},
		Problem: fmt.Sprintf("%s has %d tokens, and the workspace's quota is %d", subject, tokens, quota),
	}
}

// enforceQuota collects documents of L3, other than spare, until they fit the quota, and returns them.
func (t *transaction) enforceQuota(ctx context.Context, spare record.ID) ([]record.Record, error) {
	if t.quota <= 0 {
		return nil, nil
	}
	tokens, err := t.store.ColdTokens(ctx)
	if err != nil || tokens <= t.quota {
		return nil, err
	}
	records, err := t.store.InTier(ctx, record.L3)
	if err != nil {
		return nil, err
	}
	used, err := t.store.LastUses(ctx, record.L3)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(records) {
		for _, original := range r.Lineage {
			if r.Channel == record.Condensed { // which is read in its place
				used[original] = max(used[original], used[r.ID])
			}
		}
	}
	chosen := overQuota(records, used, tokens-t.quota, spare)
	if len(chosen) == 0 {
		return nil, nil
	}
	t.warn("%d documents were collected, to keep L3 within its quota of %d tokens", len(chosen), t.quota)
	// Denser forms go with their originals. Replies stay.
	ids := slices.Sorted(slices.Values(idsOf(chosen)))
	collected, err := t.store.Descendants(ctx, ids, false)
	if err != nil {
		return nil, err
	}
	collected = slices.DeleteFunc(collected, func(r record.Record) bool { return !among(ids, r.ID) && r.Channel != record.Condensed })
	return collected, t.remove(ctx, collected, record.Collect)
}

// overQuota chooses documents of at least so many tokens: those out of use first, then unvetted ones,
// and of each kind the longest unused.
func overQuota(records []record.Record, used map[record.ID]int, tokens int, spare record.ID) (chosen []record.Record) {
	rank := func(r record.Record) int {
		switch {
		case r.State != record.Active:
			return 0
		case !r.Trusted:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(records, func(a, b record.Record) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(used[a.ID], used[b.ID]))
	})
	for _, r := range records {
		// Refusals and quarantines are remembered, and a command's original stays for read-back.
		collectable := r.State == record.Active && !isCommand(r) || r.State == record.Superseded || r.State == record.Withdrawn
		if tokens > 0 && collectable && r.Turn == 0 && r.ID != spare {
			chosen, tokens = append(chosen, r), tokens-r.Tokens
		}
	}
	return chosen
}
