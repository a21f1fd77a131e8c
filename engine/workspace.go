package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/kvcache/archive"
)

const (
	// spanTokens is the size of a span with the blank line after it: four pages.
	spanTokens    = 256
	minSpanTokens = 16
	// spanMargin is for that blank line, and for words that tokenize differently across sentences.
	spanMargin = 4

	defaultArchiveBytes = 1 << 30
)

var (
	// ErrNoRecord is in the error for an ID that the workspace does not have.
	ErrNoRecord = store.ErrNoRecord
	// ErrBusy is in the error of opening a workspace that another process still writes after five seconds.
	ErrBusy = store.ErrBusy

	errNoModel = errors.New("the workspace was opened without a model, which this needs")
)

// Storage says where a workspace is kept. The zero value is in memory, with no archive.
type Storage struct {
	Dir string
	// Key is a passphrase that encrypts Dir, its archive and its exports. It is set when Dir is made.
	Key string
	// ReadOnly takes no lock and changes nothing.
	ReadOnly bool
	// Archive is a folder or s3://BUCKET/PREFIX for KV, by default one inside Dir. ArchiveBytes bounds
	// it: by default at what was last given, or 1 GiB.
	Archive      string
	ArchiveBytes int64
	// SharedArchive is used instead, if many workspaces have one between them.
	SharedArchive *archive.Archive
	// Mounts are other workspaces, whose documents are recalled too. Only their Dir and Key count.
	Mounts []Storage
}

// Saved is what a workspace remembers of how it was used.
type Saved struct {
	// ID is random. Markers name it, so that none can be replayed in another workspace.
	ID           string   `json:"id"`
	Model        string   `json:"model,omitempty"`
	Settings     Settings `json:"settings"`
	ArchiveBytes int64    `json:"archive_bytes,omitempty"`
}

// Workspace is records, and the settings of the turns over them. It is safe for concurrent use: Asks
// run together, and all that changes it waits for them and for upkeep.
type Workspace struct {
	engine   *Engine // nil without a model
	format   *prompt.Format
	settings Settings
	storage  Storage
	saved    Saved
	store    *store.Store
	mounts   []mount
	archive  *archive.Archive // or nil
	// model names the weights in cache keys.
	model string
	// dataTokens is the L2 budget less the engine's own words.
	dataTokens int

	// mu is held by a turn, and then by the work that follows its answer.
	mu    *sync.RWMutex
	later *deferred
}

// deferred is the warnings of that work.
type deferred struct {
	sync.Mutex
	warnings []string
}

type mount struct {
	name  string
	store *store.Store
}

// NewWorkspace returns an empty workspace. It stores nothing on disk.
func (e *Engine) NewWorkspace(ctx context.Context, settings Settings) (*Workspace, error) {
	return e.OpenWorkspace(ctx, Storage{}, settings)
}

// OpenWorkspace opens a workspace, and makes it if it is not there. One that was last used with
// another model is cut into spans again from its text.
func (e *Engine) OpenWorkspace(ctx context.Context, storage Storage, settings Settings) (*Workspace, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	w, err := OpenWorkspace(ctx, storage)
	if err != nil {
		return nil, err
	}
	if err := w.attach(ctx, e, settings); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// OpenWorkspace opens a workspace without a model: enough to list, read, revoke and export it.
func OpenWorkspace(ctx context.Context, storage Storage) (_ *Workspace, err error) {
	w := &Workspace{storage: storage, saved: Saved{ID: rand.Text()}, mu: new(sync.RWMutex), later: new(deferred)}
	if w.store, err = store.Open(ctx, store.Location{Dir: storage.Dir, Key: storage.Key, ReadOnly: storage.ReadOnly}); err != nil {
		return nil, err
	}
	err = w.store.Load(ctx, "workspace", &w.saved)
	for i := 0; i < len(storage.Mounts) && err == nil; i++ {
		m := mount{name: storage.Mounts[i].Dir}
		if m.name == "" {
			err = errors.New("a mount needs a folder")
		} else if m.store, err = store.Open(ctx, store.Location{Dir: m.name, Key: storage.Mounts[i].Key, ReadOnly: true}); err == nil {
			w.mounts = append(w.mounts, m)
		}
	}
	if err == nil && !storage.ReadOnly {
		err = w.store.Save(ctx, "workspace", w.saved)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Workspace) attach(ctx context.Context, e *Engine, settings Settings) (err error) {
	settings = settings.Or(w.saved.Settings)
	w.engine, w.model = e, e.options.Model
	w.saved.Settings, w.saved.Model = Settings{}.Or(settings), e.options.Model
	w.saved.ArchiveBytes = cmp.Or(w.storage.ArchiveBytes, w.saved.ArchiveBytes)
	if isLocal(w.saved.Model) {
		if w.saved.Model, err = filepath.Abs(w.saved.Model); err != nil {
			return err
		}
	}
	if err := w.apply(settings); err != nil {
		return err
	}
	if w.storage.ReadOnly {
		return nil
	}
	if err := w.openArchive(ctx); err != nil {
		return err
	}
	if w.storage.Dir == "" {
		return nil
	}
	err = w.store.Atomically(ctx, func(tx *store.Store) error {
		return cmp.Or(w.recut(ctx, tx), tx.Save(ctx, "workspace", w.saved))
	})
	if err != nil {
		return err
	}
	return w.upkeep(ctx) // the last process may have ended before it was done
}

func (w *Workspace) apply(settings Settings) (err error) {
	e := w.engine
	if w.settings, err = e.settle(settings); err != nil {
		return err
	}
	if w.format, err = e.format(); err != nil {
		return err
	}
	turn, err := w.format.Turn(nil, admitMessage("?"))
	if err != nil {
		return err
	}
	if w.dataTokens = w.settings.L2 - turn.Wording(); w.dataTokens < minSpanTokens {
		return fmt.Errorf("L2 holds %d tokens, and the smallest view needs %d; raise --l2", w.settings.L2, turn.Wording()+minSpanTokens)
	}
	return nil
}

// With returns the same workspace under other settings, which it does not remember. The tenant stays,
// and so do the spans that are already cut. Closing either closes both.
func (w *Workspace) With(settings Settings) (*Workspace, error) {
	if w.engine == nil {
		return nil, errNoModel
	}
	other := *w
	settings.Tenant = w.settings.Tenant
	if err := other.apply(settings.Or(w.saved.Settings)); err != nil {
		return nil, err
	}
	return &other, nil
}

// recut cuts every record again, if its spans were made for another tokenizer or size.
func (w *Workspace) recut(ctx context.Context, tx *store.Store) error {
	fingerprint, err := w.engine.checkpoint.Fingerprint()
	var was string
	is := fmt.Sprint(fingerprint, " ", w.spanSize())
	if err = cmp.Or(err, tx.Load(ctx, "cut", &was)); err != nil || was == is {
		return err
	}
	records, err := tx.Records(ctx)
	for i := 0; i < len(records) && err == nil; i++ {
		e := entry{Record: records[i]}
		if e.text, err = tx.Text(ctx, e.ID); err == nil {
			w.cut(ctx, &e)
			err = tx.Recut(ctx, e.Record, e.text, e.spans)
		}
	}
	return cmp.Or(err, tx.Save(ctx, "cut", is))
}

func (w *Workspace) spanSize() int { return min(w.settings.Span, w.dataTokens) - spanMargin }

func (w *Workspace) asker() store.Asker {
	return store.Asker{Access: w.settings.Access, Tenant: w.settings.Tenant, Now: time.Now()}
}

// Saved returns what the workspace remembers.
func (w *Workspace) Saved() Saved { return w.saved }

// change runs f with the workspace to itself. With model, it needs one.
func (w *Workspace) change(model bool, f func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.mayChange(model); err != nil {
		return err
	}
	return f()
}

func (w *Workspace) mayChange(model bool) error {
	switch {
	case w.storage.ReadOnly:
		return fmt.Errorf("workspace %s is open for reading only", w.storage.Dir)
	case model && w.engine == nil:
		return errNoModel
	}
	return nil
}

// warnLater keeps a warning for the next answer, or for Wait.
func (w *Workspace) warnLater(format string, args ...any) {
	w.later.Lock()
	defer w.later.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(w.later.warnings, warning) {
		w.later.warnings = append(w.later.warnings, warning)
	}
}

func (w *Workspace) takeWarnings() (warnings []string) {
	w.later.Lock()
	defer w.later.Unlock()
	warnings, w.later.warnings = w.later.warnings, nil
	return warnings
}

// Wait waits for running turns, their upkeep and their writes to the archive, and returns the
// warnings that would otherwise come with the next answer.
func (w *Workspace) Wait() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.takeWarnings()
}

// Close waits as Wait does, and frees the workspace. It comes before the engine's.
func (w *Workspace) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.store.Close()
	for _, m := range w.mounts {
		err = errors.Join(err, m.store.Close())
	}
	return err
}
