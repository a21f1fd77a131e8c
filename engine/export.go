package engine

import (
	"context"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/turn"
	"github.com/divkv/divkv/engine/record"
)

// MaxExportBytes is the size of the largest export that can be made or imported.
const MaxExportBytes = ledger.MaxExportBytes

// Export returns the workspace as one file, encrypted if it has a key. Any model can import it. It needs no
// write, so it works on a full disk. With a *DamageError it still returns all that is intact.
func (w *Workspace) Export(ctx context.Context) ([]byte, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	data, err := w.ledger.Export(ctx)
	if err != nil || w.ledger.Writable() != nil {
		return data, err
	}
	if err := w.LogExport(ctx); err != nil {
		return data, w.follow(ctx, ledger.Change{Warnings: []string{"the export could not be noted in the audit log"}})
	}
	return data, nil
}

// LogExport notes in the audit log that a workspace which is open for reading only was exported. It takes no lock.
func (w *Workspace) LogExport(ctx context.Context) error { return w.ledger.LogExport(ctx) }

// IsExport reports whether a file starts as an export does.
func IsExport(head []byte) bool { return ledger.IsExport(head) }

// Imported is what Import did.
type Imported struct {
	Records []record.Record `json:"records"`
	// Present were in the workspace already. Revoked were revoked here, or derive from one that was.
	Present int `json:"present"`
	Revoked int `json:"revoked"`
}

// Import adds the records of an export, all or nothing. It makes no command and no pin: those are
// Unconfirmed until PinRecord. What the export has revoked is revoked here too, and what is over the
// quota is collected. An empty workspace takes the export's remembered settings, from its next opening.
func (w *Workspace) Import(ctx context.Context, export []byte) (Imported, error) {
	x, err := w.ledger.ReadExport(export)
	if err != nil {
		return Imported{}, err
	}
	if w.engine != nil {
		if _, err := turn.Settle(w.own.Model, w.Saved().Settings.Or(x.Settings)); err != nil {
			x.Settings.L1, x.Settings.L2 = 0, 0 // they were for another model
		}
	}
	var skipped ledger.Skipped
	change, err := w.write(ctx, func(l *ledger.Writer) (change ledger.Change, err error) {
		change, skipped, err = l.Import(ctx, x)
		return change, err
	})
	if err != nil {
		return Imported{}, err
	}
	return Imported{change.Records, skipped.Present, skipped.Revoked}, nil
}

// ImportRevocations is Import of only what the export has revoked.
func (w *Workspace) ImportRevocations(ctx context.Context, export []byte) error {
	x, err := w.ledger.ReadExport(export)
	if err != nil {
		return err
	}
	_, err = w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.ImportRevocations(ctx, x) })
	return err
}
