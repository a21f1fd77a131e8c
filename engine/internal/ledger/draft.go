package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/divkv/divkv/engine/internal/personal"
	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
)

// Draft is a record on its way into the store.
type Draft struct {
	record.Record
	Text  string
	Spans []record.Span

	redacted string // the kinds that were
	// peers, unless 0, is the first record that came in the same export. None from there on is an older version.
	peers record.ID
}

// Draft checks a text, applies the policy for personal data, and cuts it. It stores nothing.
func (w *Writer) Draft(ctx context.Context, from record.Provenance, text string) (*Draft, error) {
	if w.ledger.model == nil {
		return nil, ErrNoModel
	}
	d, err := w.uncut(from, text)
	if err != nil {
		return nil, err
	}
	w.ledger.model.cut(ctx, d)
	return d, nil
}

// uncut is Draft without the spans, which a text that is there already does not need.
func (w *Writer) uncut(from record.Provenance, text string) (*Draft, error) {
	if err := from.Check(); err != nil {
		return nil, err
	}
	text, err := Clean(Describe(from), text)
	if err != nil {
		return nil, err
	}
	d := &Draft{Record: record.Record{Provenance: from, Tenant: w.author.Tenant, Tier: record.L3}, Text: text}
	d.Confidence = cmp.Or(d.Confidence, 1)
	if policy := w.author.Personal; policy == setting.PersonalRedact || policy == setting.PersonalQuarantine {
		redacted, kinds := personal.Redact(text)
		switch found := strings.Join(kinds, ", "); {
		case found == "":
		case policy == setting.PersonalRedact:
			d.Text, d.redacted, d.Note = redacted, found, "redacted: "+found
		default:
			d.State, d.Note = record.Quarantined, "it holds: "+found
		}
	}
	d.Digest = store.Digest(d.Text)
	return d, nil
}

// Describe returns what an error calls a text.
func Describe(from record.Provenance) string {
	switch from.Channel {
	case record.SystemPrompt:
		return "the system prompt"
	case record.UserMessage:
		return "the question"
	}
	return cmp.Or(from.Name, "the text")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Clean returns a text with "\n" for each line end, or an error under name if no record could hold it.
func Clean(name, text string) (string, error) {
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
