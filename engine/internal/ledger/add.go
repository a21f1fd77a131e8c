package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

// Text is a text and where it comes from.
type Text struct {
	From record.Provenance
	Text string
}

// addition is a text that is ready for a transaction.
type addition struct {
	draft *Draft
	given record.Provenance
	// strict is set under strict triage, and verdict then if the text is a command that is not there already.
	strict  bool
	verdict *Verdict
	// replaces is the record that it is an edit of, or nil.
	replaces *record.Record
	// renamed is set if it is a new version of its Source though the text is the same.
	renamed bool
}

// Add admits texts, and returns a record for each. It stops at an ErrRefused, which it remembers, and
// keeps what came before.
func (w *Writer) Add(ctx context.Context, texts ...Text) (Change, error) {
	if err := checkChannels(texts); err != nil {
		return Change{}, err
	}
	return w.add(ctx, texts, nil)
}

func checkChannels(texts []Text) error {
	for _, t := range texts {
		switch c := t.From.Channel; {
		case c == record.UserMessage || c == record.Reply:
			return errors.New("a user's message goes to Ask, Chat or Remember, not to Add")
		case c.IsField() || c == record.Condensed:
			return fmt.Errorf("a record of channel %s is made by Pin or Condense, not by Add", c)
		}
	}
	return nil
}

func isLong(texts []Text) bool {
	bytes := 0
	for _, t := range texts {
		bytes += len(t.Text)
	}
	return bytes > longBytes || len(texts) > longTexts
}

// Receive returns the command in a line of a stream, if its marker is genuine and fresh. Any other line
// it adds as unvetted data.
func (w *Writer) Receive(ctx context.Context, key []byte, line string) (command string, c Change, err error) {
	if err := w.ready(); err != nil {
		return "", c, err
	}
	if text, nonce, genuine := triage.Unmark(key, w.ledger.Saved().ID, line); genuine {
		fresh, err := w.ledger.store.Spend(ctx, nonce)
		if err != nil {
			return "", c, err
		}
		if fresh {
			return text, c, nil
		}
	}
	c, err = w.add(ctx, []Text{{record.Provenance{Channel: record.ToolResult, Name: "stream"}, line}}, nil)
	return "", c, err
}

func (w *Writer) add(ctx context.Context, texts []Text, replaces *record.Record) (Change, error) {
	additions, err := w.prepare(ctx, texts, replaces)
	if err != nil {
		return Change{}, err
	}
	var refused error
	change, err := w.transact(ctx, isLong(texts), func(t *transaction) error {
		added, err := t.addAll(ctx, additions)
		if err != nil {
			return err
		}
		refused = lastRefusal(added)
		return t.finishAdding(ctx, added)
	})
	if err != nil {
		return Change{}, err
	}
	return change, refused
}

// addAll stops after a text that is refused.
func (t *transaction) addAll(ctx context.Context, additions []addition) (added []record.Record, err error) {
	for _, a := range additions {
		r, err := t.add(ctx, a)
		if err != nil {
			return nil, err
		}
		a.draft.Spans = nil // so that a large folder's are not all held at once
		if added = append(added, r); r.State == record.Refused {
			break
		}
	}
	return added, nil
}

func lastRefusal(added []record.Record) error {
	if len(added) == 0 {
		return nil
	}
	return refusal(added[len(added)-1])
}

// finishAdding spares the latest record from the quota.
func (t *transaction) finishAdding(ctx context.Context, added []record.Record) error {
	if len(added) == 0 {
		return nil
	}
	return t.finish(ctx, added[len(added)-1].ID, idsOf(added)...)
}

// prepare checks the texts, and has the gate judge the commands among them, up to the first that it refuses.
func (w *Writer) prepare(ctx context.Context, texts []Text, replaces *record.Record) (additions []addition, err error) {
	if err := w.ready(); err != nil {
		return nil, err
	}
	// A text that is there already needs no verdict, unless an earlier one of these may supersede it.
	sources := map[string]bool{}
	for _, text := range texts {
		a := addition{given: text.From, replaces: replaces, strict: w.author.Gate != nil && !text.From.Channel.IsField()}
		if a.draft, err = w.uncut(text.From, text.Text); err != nil {
			return nil, err
		}
		if a.strict && a.draft.State == record.Active && isCommand(a.draft.Record) {
			if a.verdict, err = w.judge(ctx, a, replaces != nil || sources[text.From.Source]); err != nil {
				return nil, err
			}
		}
		sources[text.From.Source] = text.From.Source != ""
		if additions = append(additions, a); a.verdict != nil && a.verdict.Refusal != "" {
			break
		}
	}
	return additions, nil
}

func (w *Writer) judge(ctx context.Context, a addition, always bool) (*Verdict, error) {
	d := *a.draft
	if !always {
		switch r, err := present(ctx, w.ledger.store, &d, a.given); {
		case r.State == record.Refused:
			return &Verdict{Refusal: r.Note}, err
		case err != nil || r.ID != 0:
			return nil, err
		}
	}
	w.ledger.model.cut(ctx, &d)
	verdict, err := w.author.Gate(ctx, &d)
	return &verdict, err
}

// add triages a text and stores it, unless it is there already.
func (t *transaction) add(ctx context.Context, a addition) (r record.Record, err error) {
	d, subject := a.draft, Describe(a.given)
	if old := a.replaces; old != nil {
		d.Lineage, d.Pinned, d.Imported = old.Lineage, old.Pinned, old.Imported
	} else if r, err = present(ctx, t.store, d, a.given); err != nil || r.ID != 0 && !a.renamed {
		return r, err
	}
	t.model.cut(ctx, d)
	var summary *Draft
	switch {
	case a.verdict != nil:
		summary = a.verdict.apply(ctx, t.model, d)
	case !a.strict:
		d.Tier = triage.Platform(a.given, d.Text, d.Tokens).Tier
	}
	if d.Pinned && d.Tier == record.L3 {
		d.Tier = record.L2
	}
	if d.Tier == record.L3 {
		if err := checkQuota(subject, d.Tokens, t.quota); err != nil {
			return r, err
		}
	}
	if r, err = admit(ctx, t.store, d); err != nil || r.State != record.Active {
		return r, err
	}
	if a.replaces != nil {
		if err := supersede(ctx, t.store, a.replaces.ID, d); err != nil {
			return r, err
		}
	}
	if summary != nil {
		summary.Lineage = []record.ID{r.ID}
		if _, err := admit(ctx, t.store, summary); err != nil {
			return r, err
		}
	}
	if r.Tier == record.L3 && summary == nil {
		return r, nil
	}
	return r, t.checkBudgets(ctx, subject)
}

// checkBudgets refuses a change after which the standing commands or L2's own records would not fit,
// for an asker who may see them all.
func (t *transaction) checkBudgets(ctx context.Context, subject string) error {
	records, err := t.store.InTier(ctx, record.L1)
	if err != nil {
		return err
	}
	standing, err := replay(ctx, t.store, records)
	if err != nil {
		return err
	}
	active, err := t.store.AllDocuments().In(ctx, record.L2)
	if err != nil {
		return err
	}
	return t.model.Fits(subject, standing.Commands, active)
}
