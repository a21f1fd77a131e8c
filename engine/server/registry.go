package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// tendEvery is how often idle workspaces are looked for, and pending revocations tried again.
const tendEvery = 10 * time.Second

// use is what a request does to a workspace. Those that only read run together.
type use int

const (
	reading use = iota
	changing
	creating // changing, and making it if it is not there
)

// alone is the weight that takes a workspace's gate whole.
const alone = math.MaxInt32

// named is a workspace that outlasts a request.
type named struct {
	tenant, name string
	gate         *semaphore.Weighted
	opening      sync.Once
	pending      atomic.Int64
	used         atomic.Int64 // in Unix nanoseconds

	// The gate guards the rest.
	*engine.Workspace
	openErr error
	// unswept is the UIDs of revoked records that its stored export may still hold.
	unswept []string
	// system is the systemKey of the last request that had it alone, if that was a turn.
	system string
	// deleted is set once it has been emptied, and closed once it has left the registry.
	deleted, closed bool
}

// countPending also finds what expiry or the quota has left for an archive to delete.
func (w *named) countPending(ctx context.Context) error {
	entries, err := w.Pending(ctx)
	if err == nil {
		w.pending.Store(int64(entries + len(w.unswept)))
	}
	return err
}

// registry is the named workspaces that are open, by tenant and name.
type registry struct {
	mu   sync.Mutex
	open map[string]map[string]*named
}

func (r *registry) all() (all []*named) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, byName := range r.open {
		all = slices.AppendSeq(all, maps.Values(byName))
	}
	return all
}

func (r *registry) count(shown func(tenant string) bool) (open, pending int) {
	for _, w := range r.all() {
		if shown(w.tenant) {
			open, pending = open+1, pending+int(w.pending.Load())
		}
	}
	return open, pending
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`) })

func checkName(name string) error {
	if !namePattern().MatchString(name) {
		return invalid("workspace", "%.80q is not a workspace's name: up to 64 letters, digits, dots, dashes and underscores, and never a path", name)
	}
	return nil
}

// hashed returns a name for a file that says nothing of the text, and suits any file system.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// folder is in hexadecimal, since names that differ in case would share one on some systems.
func (s *server) folder(tenant, name string) string {
	if s.Dir == "" {
		return ""
	}
	return filepath.Join(s.Dir, hashed(tenant), hex.EncodeToString([]byte(name)))
}

// names returns a tenant's workspaces, open or on disk. The caller holds the registry's lock.
func (s *server) names(tenant string) ([]string, error) {
	names := slices.Collect(maps.Keys(s.registry.open[tenant]))
	if s.Dir != "" {
		entries, err := os.ReadDir(s.folder(tenant, ""))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if name, err := hex.DecodeString(entry.Name()); err == nil {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *server) find(tenant, name string, create bool) (w *named, created bool, err error) {
	r := &s.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if w = r.open[tenant][name]; w != nil {
		return w, false, nil
	}
	names, err := s.names(tenant)
	switch created = !slices.Contains(names, name); {
	case err != nil:
		return nil, false, err
	case created && !create:
		return nil, false, refuse(http.StatusNotFound, "workspace_not_found", "there is no workspace %q; an idle one expires", name)
	case created && len(names) >= s.Workspaces:
		return nil, false, refuse(http.StatusConflict, "too_many_workspaces", "a tenant has at most %d workspaces; delete one", s.Workspaces)
	}
	if r.open == nil {
		r.open = map[string]map[string]*named{}
	}
	if r.open[tenant] == nil {
		r.open[tenant] = map[string]*named{}
	}
	w = &named{tenant: tenant, name: name, gate: semaphore.NewWeighted(alone)}
	w.used.Store(time.Now().UnixNano())
	r.open[tenant][name] = w
	return w, created, nil
}

// inWorkspace runs work on a tenant's workspace. One that was made for work that failed is not kept.
func (c *call) inWorkspace(name string, how use, create bool, work func(w *named, created bool) error) error {
	if err := checkName(name); err != nil {
		return err
	}
	for {
		w, created, err := c.find(c.tenant, name, create)
		if err != nil {
			return err
		}
		if again, err := c.enter(w, how, created, work); !again {
			return err
		}
	}
}

func (c *call) enter(w *named, how use, created bool, work func(*named, bool) error) (closed bool, err error) {
	weight := int64(1)
	if how != reading || created {
		weight = alone
	}
	if err := w.gate.Acquire(c.ctx, weight); err != nil {
		return false, err
	}
	defer w.gate.Release(weight)
	if w.closed {
		return true, nil
	}
	if err := c.openOnce(w); err != nil {
		return false, err
	}
	if weight == alone {
		w.system = ""
	}
	if w.deleted && c.request.Method != http.MethodGet && c.request.Method != http.MethodDelete {
		return false, refuse(http.StatusConflict, "workspace_deleted", "workspace %q is deleted, and waits for a store to delete its KV", w.name)
	}
	defer func() { w.used.Store(time.Now().UnixNano()) }()
	if err = work(w, created); err != nil && created {
		ctx := context.WithoutCancel(c.ctx)
		if records, failure := w.Records(ctx); failure == nil && len(records) == 0 {
			err = errors.Join(err, c.delete(ctx, w))
		}
	}
	return false, err
}

func (s *server) openOnce(w *named) error {
	if w.opening.Do(func() { w.openErr = s.open(w) }); w.openErr != nil {
		s.forget(w)
	}
	return w.openErr
}

func (s *server) open(w *named) (err error) {
	ctx, settings := context.Background(), s.Settings // other requests may be waiting on this one
	settings.Tenant = w.tenant
	storage := engine.Storage{Dir: s.folder(w.tenant, w.name), SharedArchive: s.Archive}
	if w.unswept, err = readUnswept(storage.Dir); err != nil {
		return err
	}
	if w.Workspace, err = s.engine.OpenWorkspace(ctx, storage, settings); err != nil {
		if s.Dir != "" && !errors.Is(err, engine.ErrBusy) {
			return internal(err)
		}
		return err
	}
	_ = w.countPending(ctx) // a store that cannot be read fails the request soon enough
	return nil
}

func (s *server) forget(w *named) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	if s.registry.open[w.tenant][w.name] == w {
		delete(s.registry.open[w.tenant], w.name)
	}
}

// close takes a workspace out of the registry. The caller has it alone.
func (s *server) close(w *named) (err error) {
	defer s.forget(w)
	if w.closed = true; w.Workspace == nil {
		return nil
	}
	if err = w.Close(); err == nil && w.deleted && s.Dir != "" {
		err = os.RemoveAll(s.folder(w.tenant, w.name))
	}
	return err
}

// delete revokes all of a workspace, and closes it unless a store has yet to follow.
func (s *server) delete(ctx context.Context, w *named) error {
	records, err := w.Records(ctx)
	if err != nil {
		return err
	}
	ids := make([]record.ID, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	if _, err := s.revoke(ctx, w, ids); err != nil {
		return err
	}
	if w.deleted = true; w.pending.Load() > 0 {
		return nil
	}
	return s.close(w)
}

// tend expires workspaces and finishes revocations, until ctx ends.
func (s *server) tend(ctx context.Context) {
	if err := s.resume(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn("pending revocations could not be resumed", "cause", err)
	}
	ticker := time.NewTicker(max(min(tendEvery, s.Idle/4), time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, w := range s.registry.all() {
			if err := s.tendOne(ctx, w); err != nil && ctx.Err() == nil {
				s.Log.Warn("a workspace could not be tended", "cause", err)
			}
		}
	}
}

// resume opens the workspaces that an earlier server left with revocations pending.
func (s *server) resume(ctx context.Context) (err error) {
	tenants := slices.Compact(slices.Sorted(maps.Values(s.Keys)))
	if len(tenants) == 0 {
		tenants = []string{""}
	}
	for i := 0; i < len(tenants) && s.Dir != ""; i++ {
		s.registry.mu.Lock()
		names, failure := s.names(tenants[i])
		s.registry.mu.Unlock()
		err = errors.Join(err, failure)
		for _, name := range names {
			if _, absent := os.Stat(filepath.Join(s.folder(tenants[i], name), unsweptFile)); absent == nil {
				err = errors.Join(err, s.resumeOne(ctx, tenants[i], name))
			}
		}
	}
	return err
}

func (s *server) resumeOne(ctx context.Context, tenant, name string) error {
	w, _, err := s.find(tenant, name, false)
	if err != nil {
		return err
	}
	if err := w.gate.Acquire(ctx, alone); err != nil {
		return err
	}
	defer w.gate.Release(alone)
	if w.closed {
		return nil
	}
	if err = s.openOnce(w); err == nil {
		_, err = s.revoke(ctx, w, nil)
	}
	return err
}

func (s *server) tendOne(ctx context.Context, w *named) (err error) {
	idle := func() bool { return time.Since(time.Unix(0, w.used.Load())) >= s.Idle }
	if !idle() && w.pending.Load() == 0 || !w.gate.TryAcquire(alone) {
		return nil
	}
	defer w.gate.Release(alone)
	switch {
	case w.closed:
	case w.Workspace != nil && (w.deleted || idle() && s.Dir == ""):
		err = s.delete(ctx, w)
	case w.Workspace != nil && w.countPending(ctx) == nil && w.pending.Load() > 0:
		_, err = s.revoke(ctx, w, nil)
	case idle():
		err = s.close(w)
	}
	return err
}

func (s *server) closeWorkspaces() (err error) {
	for _, w := range s.registry.all() {
		if pending := w.pending.Load(); pending > 0 {
			w.deleted = false // its folder has the list
			s.Log.Warn("revocations are still pending", "entries", pending, "remembered", s.Dir != "")
		}
		err = cmp.Or(err, s.close(w))
	}
	return err
}
