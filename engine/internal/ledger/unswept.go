package ledger

import (
	"context"

	"github.com/divkv/divkv/engine/record"
)

// trackedName is that of the saved value which says that an export of the workspace is stored.
const trackedName = "tracked"

// TrackExport has every later revocation list its records as Unswept.
func (l *Ledger) TrackExport(ctx context.Context) error { return l.Save(ctx, trackedName, true) }

// Unswept returns, in order, the UIDs of revoked records that the stored export may still hold.
func (l *Ledger) Unswept(ctx context.Context) ([]string, error) { return l.store.Unswept(ctx) }

// Swept notes that it no longer holds those.
func (l *Ledger) Swept(ctx context.Context, uids []string) error {
	if err := l.Writable(); err != nil {
		return err
	}
	return l.store.SetUnswept(ctx, uids, false)
}

// Pending counts what is left to do of removals: KV in archives, records in a stored export, and the
// database's own old pages.
func (l *Ledger) Pending(ctx context.Context) (int, error) {
	entries, err := l.Keys().Pending(ctx)
	if err != nil {
		return 0, err
	}
	if l.store.Lingering() {
		entries++
	}
	uids, err := l.Unswept(ctx)
	return entries + len(uids), err
}

func (t *transaction) noteUnswept(ctx context.Context, revoked []record.Record) error {
	var tracked bool
	if err := t.store.Load(ctx, trackedName, &tracked); err != nil || !tracked {
		return err
	}
	uids := make([]string, len(revoked))
	for i, r := range revoked {
		uids[i] = r.UID
	}
	return t.store.SetUnswept(ctx, uids, true)
}
