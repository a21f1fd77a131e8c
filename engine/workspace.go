package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/prompt"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
)

const (
	// spanTokens is the size of a span with the blank line after it: four pages.
	spanTokens    = 256
	minSpanTokens = 16
	// spanMargin is for that blank line, and for words that tokenize differently across sentences.
	spanMargin = 4
)

// Workspace is records in memory, and the settings of the turns over them. Turns do not see each
// other. It is safe for concurrent use.
type Workspace struct {
	engine   *Engine
	format   *prompt.Format
	settings Settings
	store    *store.Store
	// dataTokens is the L2 budget less the engine's own words.
	dataTokens int

	mu       sync.RWMutex // guards the store's contents and all below
	standing []triage.Command
	active   []span // L2's own records, which are in every view
	cold     struct{ tokens, spans int }
}

// NewWorkspace returns an empty workspace. It stores nothing on disk.
func (e *Engine) NewWorkspace(ctx context.Context, settings Settings) (*Workspace, error) {
	settings, err := e.settle(settings)
	if err != nil {
		return nil, err
	}
	w := &Workspace{engine: e, settings: settings}
	if w.format, err = e.format(); err != nil {
		return nil, err
	}
	turn, err := w.format.Turn(nil, admitMessage("?"))
	if err != nil {
		return nil, err
	}
	if w.dataTokens = settings.L2 - turn.Wording(); w.dataTokens < minSpanTokens {
		return nil, fmt.Errorf("L2 holds %d tokens, and the smallest view needs %d; raise --l2", settings.L2, turn.Wording()+minSpanTokens)
	}
	w.store, err = store.Open(ctx)
	return w, err
}

// Close frees the workspace's records.
func (w *Workspace) Close() error { return w.store.Close() }

// Add admits a text, which triage places by its provenance alone: a system prompt in L1, a small
// trusted tool result in L2, and all else in L3. It is indexed, and not yet encoded. Line ends
// become "\n". After an error the workspace is as it was.
func (w *Workspace) Add(ctx context.Context, from record.Provenance, text string) (record.Record, error) {
	if from.Channel == record.UserMessage {
		return record.Record{}, errors.New("a user's message goes to Ask, not to Add")
	}
	name := cmp.Or(from.Name, "the text")
	if from.Channel == record.SystemPrompt {
		name = "the system prompt"
	}
	text, err := clean(name, text)
	if err != nil {
		return record.Record{}, err
	}
	count := func(s string) int { return len(w.engine.tokenizer.Encode(s)) }
	spans := record.Cut(text, min(spanTokens, w.dataTokens)-spanMargin, count)
	r := record.Record{Provenance: from}
	for _, s := range spans {
		r.Tokens += s.Tokens
	}
	decision := triage.Platform(from, text, r.Tokens)
	r.Tier = decision.Tier

	w.mu.Lock()
	defer w.mu.Unlock()
	standing, active := w.standing, w.active
	switch r.Tier {
	case record.L1:
		standing = append(standing, decision.Command)
		_, err = w.layOut(standing, admitMessage("?"), "the system prompt needs")
	case record.L2:
		for _, s := range spans {
			active = append(active, w.newSpan(s, true))
		}
		if need := countTokens(active); need > w.dataTokens || len(active) > maxSpans(w.settings.L2) {
			err = fmt.Errorf("L2 has room for %d tokens in %d spans, and trusted results need %d in %d; raise --l2",
				w.dataTokens, maxSpans(w.settings.L2), need, len(active))
		}
	}
	if err == nil {
		r, err = w.store.Add(ctx, r, text, spans)
	}
	if err != nil {
		return record.Record{}, err
	}
	for i := len(w.active); i < len(active); i++ {
		active[i].Record, active[i].Name = r.ID, from.Name
	}
	w.standing, w.active = standing, active
	if r.Tier == record.L3 {
		w.cold.tokens, w.cold.spans = w.cold.tokens+r.Tokens, w.cold.spans+len(spans)
	}
	return r, nil
}

// Records returns the workspace's records, oldest first.
func (w *Workspace) Records(ctx context.Context) ([]record.Record, error) {
	return w.store.Records(ctx)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func clean(name, text string) (string, error) {
	switch {
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not UTF-8", name)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty", name)
	case strings.Contains(text, "\r"):
		return lineEnds.Replace(text), nil
	}
	return text, nil
}

func admitMessage(text string) triage.Command {
	return triage.Platform(record.Provenance{Channel: record.UserMessage}, text, 0).Command
}

// layOut refuses commands that are over the L1 budget, and says of them what needs says.
func (w *Workspace) layOut(standing []triage.Command, message triage.Command, needs string) (*prompt.Turn, error) {
	turn, err := w.format.Turn(standing, message)
	if err == nil && len(turn.Commands) > w.settings.L1 {
		err = fmt.Errorf("L1 holds %d tokens and %s %d; raise --l1, or attach long text as a file", w.settings.L1, needs, len(turn.Commands))
	}
	return turn, err
}
