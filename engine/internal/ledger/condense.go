package ledger

import (
	"context"
	"fmt"
	"strings"

	"github.com/divkv/divkv/engine/internal/prose"
	"github.com/divkv/divkv/engine/record"
)

// Fidelity is how well a denser text stands for its original.
type Fidelity struct {
	// Kept is the share of the original's tokens, and Facts that of its names, numbers and quotations.
	Kept, Facts float64
	// Agreement and KL are the model's measures.
	Agreement, KL float64
}

// Condense stores a denser form of a document, with a text for each of its spans. It fills in Kept and Facts.
func (w *Writer) Condense(ctx context.Context, original Document, denser []string, f *Fidelity) (Change, error) {
	from := original.Provenance
	from.Channel, from.Source = record.Condensed, "condensed "+original.UID
	d, err := w.Draft(ctx, from, strings.Join(denser, "\n\n"))
	if err != nil {
		return Change{}, err
	}
	f.Kept = float64(d.Tokens) / float64(max(original.Tokens, 1))
	f.Facts = 1 - float64(len(prose.Missing(original.Text, d.Text)))/float64(max(len(prose.Facts(original.Text)), 1))
	d.Lineage, d.Imported = []record.ID{original.ID}, original.Imported
	d.Note = fmt.Sprintf("%.0f%% of the tokens, %.0f%% of the facts, agreement %.0f%%, KL %.2f", 100*f.Kept, 100*f.Facts, 100*f.Agreement, f.KL)
	return w.transact(ctx, func(t *transaction) error {
		r, err := admit(ctx, t.store, d)
		t.change.Records = []record.Record{r}
		return err
	})
}
