package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/prompt"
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

var errNoModel = ledger.ErrNoModel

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
	LoRA         string   `json:"lora,omitempty"`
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
	ledger   *ledger.Ledger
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
func OpenWorkspace(ctx context.Context, storage Storage) (*Workspace, error) {
	var mounts []ledger.Location
	for _, m := range storage.Mounts {
		mounts = append(mounts, m.location())
	}
	l, err := ledger.Open(ctx, storage.location(), mounts...)
	if err != nil {
		return nil, err
	}
	return &Workspace{storage: storage, ledger: l, mu: new(sync.RWMutex), later: new(deferred)}, nil
}

func (s Storage) location() ledger.Location {
	return ledger.Location{Dir: s.Dir, Key: s.Key, ReadOnly: s.ReadOnly}
}

func (w *Workspace) attach(ctx context.Context, e *Engine, settings Settings) (err error) {
	saved := w.ledger.Saved()
	settings = settings.Or(saved.Settings)
	w.engine, w.model = e, e.options.Model
	saved.Settings = Settings{}.Or(settings)
	saved.ArchiveBytes = cmp.Or(w.storage.ArchiveBytes, saved.ArchiveBytes)
	if saved.Model, err = lasting(e.options.Model); err != nil {
		return err
	}
	if saved.LoRA, err = lasting(e.options.LoRA); err != nil {
		return err
	}
	if err := w.apply(settings); err != nil {
		return err
	}
	if !w.storage.ReadOnly {
		if err := w.openArchive(ctx, saved.ArchiveBytes); err != nil {
			return err
		}
	}
	model, err := w.forLedger()
	if err != nil {
		return err
	}
	if err := w.ledger.Attach(ctx, model, saved); err != nil || w.storage.ReadOnly || w.storage.Dir == "" {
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
	if err := other.apply(settings.Or(w.ledger.Saved().Settings)); err != nil {
		return nil, err
	}
	return &other, nil
}

func (w *Workspace) spanSize() int { return min(w.settings.Span, w.dataTokens) - spanMargin }

func (w *Workspace) asker() ledger.Asker {
	return ledger.Asker{Access: w.settings.Access, Tenant: w.settings.Tenant, Now: time.Now()}
}

// Saved returns what the workspace remembers.
func (w *Workspace) Saved() Saved { return Saved(w.ledger.Saved()) }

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
	return w.ledger.Close()
}
