package turn

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
)

// Warnings say how an answer may mislead, each once. They hold no content, and name no flag. The zero
// value is empty, and safe for concurrent use.
type Warnings struct {
	// Log, if set, gets the causes of failures, which may name folders and buckets. Otherwise the warnings have them.
	Log *slog.Logger

	mu   sync.Mutex
	list []string
}

// Add adds one.
func (w *Warnings) Add(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(w.list, warning) {
		w.list = append(w.list, warning)
	}
}

// Failed adds one for work that failed behind the caller's back.
func (w *Warnings) Failed(effect string, cause error) {
	if w.Log == nil {
		w.Add("%s: %v", effect, cause)
		return
	}
	w.Log.Warn(effect, "cause", cause)
	w.Add("%s", effect)
}

// Take returns them, and forgets them.
func (w *Warnings) Take() (warnings []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	warnings, w.list = w.list, nil
	return warnings
}
