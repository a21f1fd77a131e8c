package server

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/blob"
)

// storePatience is how long a request to the store of exports may go without progress.
const storePatience = 10 * time.Second

// exports is the store that workspaces are pushed to. Given a passphrase, it encrypts every export, even
// that of a workspace which is in the clear.
type exports struct {
	engine     *engine.Engine
	store      blob.Store // or nil
	passphrase string
	sweeping   chan struct{}
}

func openExports(e *engine.Engine, location, passphrase string) (x *exports, err error) {
	if x = (&exports{engine: e, passphrase: passphrase, sweeping: make(chan struct{}, 1)}); location != "" {
		x.store, err = blob.Open(location, storePatience)
	}
	return x, err
}

// exportName is all that a request decides of where an export lies.
func exportName(tenant, workspace string) string {
	return hashed(tenant) + "-" + hashed(workspace) + ".jsonl"
}

func storeFailed(cause error) error {
	if cause == nil {
		return nil
	}
	e := refuse(http.StatusServiceUnavailable, "store_unavailable", "the store of exports failed; the server's log has the cause")
	e.cause = cause
	return e
}

func (x *exports) check() error {
	if x.store == nil {
		return refuse(http.StatusConflict, "no_store", "this server has no store for exports; start it with --exports")
	}
	return nil
}

func (x *exports) seal(export []byte) []byte {
	if x.passphrase == "" || blob.IsSealed(export) {
		return export
	}
	return blob.Seal(x.passphrase, export)
}

func (x *exports) unseal(export []byte) ([]byte, error) {
	if x.passphrase == "" || !blob.IsSealed(export) {
		return export, nil
	}
	return blob.Unseal(x.passphrase, export)
}

// read returns a workspace's stored export in the clear, or nil if there is none. It tells reserve the size first.
func (x *exports) read(ctx context.Context, w *named, reserve func(bytes int64) error) ([]byte, error) {
	if err := x.check(); err != nil {
		return nil, err
	}
	body, size, err := x.store.Open(ctx, exportName(w.tenant, w.name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, storeFailed(err)
	}
	defer body.Close()
	if err := reserve(size * bytesPerBodyByte); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(body, engine.MaxExportBytes))
	if err != nil {
		return nil, storeFailed(err)
	}
	return x.unseal(data)
}

// inCopy runs work on a workspace that holds an export.
func (x *exports) inCopy(ctx context.Context, w *named, export []byte, work func(*engine.Workspace, []record.Record) error) error {
	copied, err := x.engine.NewWorkspace(ctx, engine.Settings{Tenant: w.tenant})
	if err != nil {
		return err
	}
	defer copied.Close()
	imported, err := copied.Import(ctx, export)
	if err != nil {
		return err
	}
	return work(copied, imported.Records)
}

// push replaces a workspace's stored export, and keeps its list of what is revoked.
func (x *exports) push(ctx context.Context, w *named, reserve func(bytes int64) error) (bytes int, err error) {
	if err := x.check(); err != nil {
		return 0, err
	}
	// Once it is overwritten, a sweep would not see what a versioned bucket keeps of the old export.
	if err := x.sweep(ctx, w); err != nil {
		return 0, storeFailed(causeOf(err))
	}
	stored, err := x.read(ctx, w, reserve)
	if err != nil {
		return 0, err
	}
	if stored != nil {
		if err := x.refuseRevoked(ctx, w, stored); err != nil {
			return 0, err
		}
		if err := w.workspace.ImportRevocations(ctx, stored); err != nil {
			return 0, err
		}
	}
	data, err := w.workspace.Export(ctx)
	if err != nil {
		return 0, err
	}
	data = x.seal(data)
	return len(data), storeFailed(x.store.Put(ctx, exportName(w.tenant, w.name), data))
}

// refuseRevoked keeps a replica from pushing back what another has revoked.
func (x *exports) refuseRevoked(ctx context.Context, w *named, stored []byte) error {
	data, err := w.workspace.Export(ctx)
	if err != nil {
		return err
	}
	if data, err = x.unseal(data); err != nil {
		return err
	}
	return x.inCopy(ctx, w, stored, func(copied *engine.Workspace, _ []record.Record) error {
		merged, err := copied.Import(ctx, data)
		if err == nil && merged.Revoked > 0 {
			return refuse(http.StatusConflict, "revoked_elsewhere",
				"%d of these records are revoked in the stored export; pull it to revoke them here too, or delete it", merged.Revoked)
		}
		return err
	})
}

// sweep rewrites a workspace's stored export without the records that have been revoked.
func (x *exports) sweep(ctx context.Context, w *named) error {
	uids, err := w.workspace.Unswept(ctx)
	if err != nil || len(uids) == 0 {
		return err
	}
	// A revocation is never put off for memory, so sweeps take no lease and run one at a time.
	err = holding(ctx, x.sweeping, func() error {
		stored, err := x.read(ctx, w, func(int64) error { return nil })
		if err != nil || stored == nil {
			return err
		}
		return x.inCopy(ctx, w, stored, func(copied *engine.Workspace, records []record.Record) error {
			var ids []record.ID
			for _, r := range records {
				if _, revoked := slices.BinarySearch(uids, r.UID); revoked {
					ids = append(ids, r.ID)
				}
			}
			if _, err := copied.Revoke(ctx, ids...); err != nil || len(ids) == 0 {
				return err
			}
			data, err := copied.Export(ctx)
			if err != nil {
				return err
			}
			return x.replace(ctx, exportName(w.tenant, w.name), x.seal(data))
		})
	})
	if err != nil {
		return err
	}
	return w.workspace.Swept(ctx, uids)
}

// replace leaves no earlier version, which a versioned bucket would keep after a Put. The first
// Put is so that a store that takes no writes does not lose the export.
func (x *exports) replace(ctx context.Context, name string, data []byte) error {
	if err := x.store.Put(ctx, name, data); err != nil {
		return err
	}
	if err := x.store.Delete(ctx, name); err != nil {
		return err
	}
	return x.store.Put(ctx, name, data)
}
