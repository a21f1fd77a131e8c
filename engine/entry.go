package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/cut"
	"github.com/divkv/divkv/engine/internal/personal"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
)

// entry is a record on its way into the store.
type entry struct {
	record.Record
	text     string
	spans    []record.Span
	redacted string // the kinds that were
}

func describe(from record.Provenance) string {
	switch from.Channel {
	case record.SystemPrompt:
		return "the system prompt"
	case record.UserMessage:
		return "the question"
	}
	return cmp.Or(from.Name, "the text")
}

// newEntry checks a text, and applies the policy for personal data.
func (w *Workspace) newEntry(from record.Provenance, text string) (*entry, error) {
	text, err := clean(describe(from), text)
	if err = cmp.Or(from.Check(), err); err != nil {
		return nil, err
	}
	e := &entry{Record: record.Record{Provenance: from, Tenant: w.settings.Tenant, Tier: record.L3}, text: text}
	e.Confidence = cmp.Or(e.Confidence, 1)
	if p := w.settings.Personal; p == PersonalRedact || p == PersonalQuarantine {
		if redacted, kinds := personal.Redact(text); kinds != nil && p == PersonalRedact {
			e.text, e.redacted = redacted, strings.Join(kinds, ", ")
			e.Note = "redacted: " + e.redacted
		} else if kinds != nil {
			e.State, e.Note = record.Quarantined, "it holds: "+strings.Join(kinds, ", ")
		}
	}
	e.Digest = store.Digest(e.text)
	return e, nil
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

// cut counts nothing once ctx is done, and the store then refuses the entry.
func (w *Workspace) cut(ctx context.Context, e *entry) {
	e.spans, e.Tokens = cut.Spans(e.text, w.spanSize(), func(s string) int {
		if ctx.Err() != nil {
			return 1
		}
		return len(w.engine.tokenizer.Encode(s))
	}), 0
	for _, s := range e.spans {
		e.Tokens += s.Tokens
	}
}
