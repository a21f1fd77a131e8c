package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/internal/blob"
)

const (
	// storePatience is how long a request to the store of exports may go without progress.
	storePatience = 10 * time.Second
	// unsweptFile, in a workspace's folder, has a line for each of named.unswept. It is there, if
	// empty, for as long as any store has yet to follow, so that a new server knows which to open.
	unsweptFile = "unswept-v1.txt"
)

func exportWorkspace(c *call, w *named) (any, error) {
	data, err := w.Export(c.ctx)
	if err == nil {
		c.out.send(http.StatusOK, "application/jsonl", data)
	}
	return nil, err
}

func importWorkspace(c *call, w *named) (any, error) { return c.importInto(w, c.body) }

func (c *call) importInto(w *named, data []byte) (any, error) {
	before, err := w.Records(c.ctx)
	if err = cmp.Or(err, checkRoom(before)); err != nil {
		return nil, err
	}
	imported, err := w.Import(c.ctx, data)
	if err != nil {
		return nil, err
	}
	imported.Records = orEmpty(imported.Records)
	return struct {
		engine.Imported
		Warnings []string `json:"warnings"`
	}{imported, c.shown(w.Wait())}, c.passOn(context.WithoutCancel(c.ctx), w, before)
}

// passOn takes to the stores the revocations that an import brought, of records that were there before it.
func (s *server) passOn(ctx context.Context, w *named, before []record.Record) error {
	after, err := w.Records(ctx)
	left := map[string]bool{}
	for _, r := range after {
		left[r.UID] = true
	}
	gone := slices.DeleteFunc(before, func(r record.Record) bool { return left[r.UID] })
	if err != nil || len(gone) == 0 {
		return err
	}
	if err = s.noteUnswept(w, gone); err == nil {
		_, err = s.revoke(ctx, w, nil)
	}
	return err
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

func (c *call) needStore() error {
	if c.exports == nil {
		return refuse(http.StatusConflict, "no_store", "this server has no store for exports; start it with --exports")
	}
	return nil
}

// stored returns a workspace's export from the store, or nil if there is none.
func (s *server) stored(ctx context.Context, w *named) ([]byte, error) {
	body, _, err := s.exports.Open(ctx, exportName(w.tenant, w.name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, storeFailed(err)
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, engine.MaxExportBytes))
	return data, storeFailed(err)
}

// inStored runs work on a copy of a workspace's stored export, if it has one.
func (s *server) inStored(ctx context.Context, w *named, work func(*engine.Workspace, []record.Record) error) error {
	data, err := s.stored(ctx, w)
	if data == nil || err != nil {
		return err
	}
	copied, err := s.engine.NewWorkspace(ctx, engine.Settings{Tenant: w.tenant})
	if err != nil {
		return err
	}
	defer copied.Close()
	imported, err := copied.Import(ctx, data)
	if err != nil {
		return err
	}
	return work(copied, imported.Records)
}

func pushWorkspace(c *call, w *named) (any, error) {
	if err := c.needStore(); err != nil {
		return nil, err
	}
	// Once it is overwritten, a sweep would not see what a versioned bucket keeps of the old export.
	if err := c.sweep(c.ctx, w); err != nil {
		return nil, storeFailed(err)
	}
	data, err := w.Export(c.ctx)
	if err != nil {
		return nil, err
	}
	err = c.inStored(c.ctx, w, func(stored *engine.Workspace, _ []record.Record) error {
		merged, err := stored.Import(c.ctx, data)
		if err == nil && merged.Revoked > 0 {
			return refuse(http.StatusConflict, "revoked_elsewhere",
				"%d of these records are revoked in the stored export; revoke them here too, or delete the export", merged.Revoked)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return map[string]any{"name": w.name, "bytes": len(data)}, storeFailed(c.exports.Put(c.ctx, exportName(w.tenant, w.name), data))
}

func pullWorkspace(c *call, w *named) (any, error) {
	if err := c.needStore(); err != nil {
		return nil, err
	}
	data, err := c.stored(c.ctx, w)
	if err != nil {
		return nil, err
	} else if data == nil {
		return nil, refuse(http.StatusNotFound, "export_not_found", "workspace %q has not been pushed", w.name)
	}
	return c.importInto(w, data)
}

func (c *call) deleteExport() (any, error) {
	name := c.request.PathValue("workspace")
	if err := errors.Join(checkName(name), c.needStore()); err != nil {
		return nil, err
	}
	return map[string]any{"name": name, "deleted": true}, storeFailed(c.exports.Delete(c.ctx, exportName(c.tenant, name)))
}

// sweep rewrites a workspace's stored export without the records that have been revoked.
func (s *server) sweep(ctx context.Context, w *named) error {
	if len(w.unswept) == 0 {
		return nil
	} else if s.exports == nil {
		return errors.New("the server was started without the store that holds it")
	}
	err := s.inStored(ctx, w, func(stored *engine.Workspace, records []record.Record) error {
		var ids []record.ID
		for _, r := range records {
			if _, revoked := slices.BinarySearch(w.unswept, r.UID); revoked {
				ids = append(ids, r.ID)
			}
		}
		if _, err := stored.Revoke(ctx, ids...); err != nil || len(ids) == 0 {
			return err
		}
		data, err := stored.Export(ctx)
		if err != nil {
			return err
		}
		return s.replaceExport(ctx, exportName(w.tenant, w.name), data)
	})
	if e, ok := errors.AsType[*apiError](err); ok && e.cause != nil {
		return e.cause
	} else if err != nil {
		return err
	}
	return s.saveUnswept(w, nil)
}

// replaceExport leaves no earlier version, which a versioned bucket would keep after a Put. The first
// Put is so that a store that takes no writes does not lose the export.
func (s *server) replaceExport(ctx context.Context, name string, data []byte) error {
	if err := s.exports.Put(ctx, name, data); err != nil {
		return err
	}
	if err := s.exports.Delete(ctx, name); err != nil {
		return err
	}
	return s.exports.Put(ctx, name, data)
}

func (s *server) noteUnswept(w *named, records []record.Record) error {
	if s.exports == nil {
		return nil
	}
	uids := slices.Clone(w.unswept)
	for _, r := range records {
		uids = append(uids, r.UID)
	}
	slices.Sort(uids)
	return s.saveUnswept(w, slices.Compact(uids))
}

func (s *server) saveUnswept(w *named, uids []string) error {
	if s.Dir != "" {
		path := filepath.Join(s.folder(w.tenant, w.name), unsweptFile)
		if err := blob.Create(context.Background(), path, []byte(strings.Join(uids, "\n"))); err != nil {
			return internal(err)
		}
	}
	w.unswept = uids
	return nil
}

// notePending keeps the count of what stores have yet to delete. The caller has the workspace alone.
func (s *server) notePending(w *named, entries int) error {
	if w.pending.Store(int64(entries)); s.Dir == "" {
		return nil
	} else if entries > 0 {
		return s.saveUnswept(w, w.unswept)
	}
	if err := os.Remove(filepath.Join(s.folder(w.tenant, w.name), unsweptFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func readUnswept(dir string) ([]string, error) {
	if dir == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, unsweptFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' }), err
}
