package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/turn"
	"github.com/divkv/divkv/kvcache/archive"
)

const (
	// ownArchive is the archive's folder inside a workspace's. It is listed by that name alone, so
	// that the workspace can be moved or copied.
	ownArchive          = "archive"
	defaultArchiveBytes = 1 << 30
	// secretName is that of the key of an encrypted workspace's archive, among the ledger's values.
	secretName = "secret"
)

// openArchive returns the archive of a workspace, if it has one.
func openArchive(ctx context.Context, s Storage, l *ledger.Ledger, bytes int64) (a turn.Archive, err error) {
	switch a.ReadOnly = s.ArchiveReadOnly; {
	case s.ReadOnly, s.SharedArchive == nil && s.Archive == "" && s.Dir == "":
		return a, nil
	case s.SharedArchive != nil:
		a.Archive, a.Listed = s.SharedArchive, s.SharedArchive.Location()
		return a, nil
	}
	options := archive.Options{Bytes: cmp.Or(bytes, defaultArchiveBytes)}
	if s.Key != "" {
		options.Secret = make([]byte, 32)
		rand.Read(options.Secret)
		if err := l.Load(ctx, secretName, &options.Secret); err != nil {
			return a, err
		}
		if err := l.Save(ctx, secretName, &options.Secret); err != nil {
			return a, err
		}
	}
	if a.Archive, err = archive.Open(cmp.Or(s.Archive, filepath.Join(s.Dir, ownArchive)), options); err != nil {
		return a, err
	}
	if a.Listed = ownArchive; s.Archive != "" {
		a.Listed = a.Location()
	}
	return a, nil
}

// purge deletes the KV of removed records from archives. What one fails to delete stays pending.
func (w *Workspace) purge(ctx context.Context) error {
	purges, err := w.ledger.Keys().Purges(ctx)
	if err != nil {
		return err
	}
	for location, names := range purges {
		path := location
		if location == ownArchive {
			path = filepath.Join(w.storage.Dir, ownArchive)
		}
		if failure := archive.Purge(ctx, path, names...); failure != nil {
			w.later.Failed(fmt.Sprintf("%d entries of revoked KV are pending deletion", len(names)), failure)
		} else if err := w.ledger.Keys().Purged(ctx, location, names); err != nil {
			return err
		}
	}
	return nil
}
