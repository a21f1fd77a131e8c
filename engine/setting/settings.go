// Package setting declares how a workspace's turns run and how their tokens are chosen. Package engine
// has the same names. It knows nothing of models or of the store.
package setting

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/upkeep"
	"github.com/divkv/divkv/kernels"
)

// Mode is how a turn's content reaches the model.
type Mode string

// The modes. The two baselines have one tier, and so do not seal commands.
const (
	Tiered Mode = "tiered" // commands in L1, and recalled spans in L2
	RAG    Mode = "rag"    // the same spans, in an ordinary prompt
	Flat   Mode = "flat"   // all content, in an ordinary prompt
)

// Triage is how a command reaches L1.
type Triage string

// The kinds of triage.
const (
	TriagePlatform Triage = "platform" // on its transport's word
	TriageStrict   Triage = "strict"   // through the gates that Workspace.Screen describes
)

// Paste says when a message is split into what was typed, which is the command, and what was
// pasted, which is data. The typed part is the first line if that ends in a colon, else the last
// paragraph, else the last line. A message in which both could be typed is refused.
type Paste string

// The paste policies.
const (
	PastePermissive Paste = "permissive" // never
	PasteBySize     Paste = "size"       // when it is over 256 tokens
	PasteStrict     Paste = "strict"     // always
)

// Personal is what admission does with e-mail addresses, phone and card numbers, and keys.
type Personal string

// The policies for personal data.
const (
	PersonalKeep       Personal = "keep"
	PersonalRedact     Personal = "redact"     // each becomes a placeholder such as [EMAIL]
	PersonalQuarantine Personal = "quarantine" // the record is stored, and not recalled until it is moved
)

// Verify says whether an answer is checked against its sources.
type Verify string

// The ways to verify.
const (
	VerifyOff   Verify = "off"
	VerifyFreed Verify = "freed" // in scratch pages, leaving a one-line note
	VerifyKept  Verify = "kept"  // the evidence stays in the history, as in an unmanaged window
)

// Settings are a workspace's. The zero value of each field is its default, which for a policy is the
// first that its type lists. A stored workspace remembers those up to Personal, and there zero keeps
// what was last given.
type Settings struct {
	// L1 is the budget of the commands in tokens, by default all that the model's window holds. L2 is
	// that of the data in a view, with the engine's few words around it. By default documents take
	// half the window but at most 1K, because small models are easily distracted, and the history,
	// pins and pasted text take what they need beside them.
	L1 int `json:"l1,omitempty"`
	L2 int `json:"l2,omitempty"`
	// History is how many tokens the latest turns may take: by default all that fits the window. Of an
	// L2 that is given they take three eighths, or three quarters where there are no documents.
	History int `json:"history,omitempty"`
	// Quota is the most tokens of documents that L3 keeps. By default, and if negative, there is none.
	Quota int `json:"quota,omitempty"`
	// Span is the most tokens in a span, from 16 up to the default of 256.
	Span     int      `json:"span,omitempty"`
	Triage   Triage   `json:"triage,omitempty"`
	Paste    Paste    `json:"paste,omitempty"`
	Personal Personal `json:"personal,omitempty"`

	Mode      Mode             `json:"-"`
	Isolation isolation.Policy `json:"-"` // isolation.Span by default
	Recall    recall.Policy    `json:"-"` // recall.BM25 by default
	Upkeep    upkeep.Policy    `json:"-"` // upkeep.Attended by default
	// Hops, at most 4, is how many times a turn recalls. Before each further hop it drafts the start
	// of an answer, and adds that to the query.
	Hops int `json:"-"`
	// BestFirst reads the best span first. By default it comes last, where a small model heeds it most.
	BestFirst bool `json:"-"`
	// Gate weighs data against commands in the reader's attention. By default it is neutral.
	Gate   kernels.Gate `json:"-"`
	Verify Verify       `json:"-"`
	// Think lets a model that can reason do so before it answers.
	Think bool `json:"-"`
	// CheckEvery, unless 0, has upkeep read the whole conversation for slow poisoning after so many turns.
	CheckEvery int `json:"-"`
	// Tenant keeps this workspace's records and KV apart from those of other tenants.
	Tenant string        `json:"-"`
	Access record.Access `json:"-"`
}

// Or fills in the remembered settings that s lacks.
func (s Settings) Or(other Settings) Settings {
	s.L1, s.L2, s.History = cmp.Or(s.L1, other.L1), cmp.Or(s.L2, other.L2), cmp.Or(s.History, other.History)
	s.Quota, s.Span = cmp.Or(s.Quota, other.Quota), cmp.Or(s.Span, other.Span)
	s.Triage, s.Paste, s.Personal = cmp.Or(s.Triage, other.Triage), cmp.Or(s.Paste, other.Paste), cmp.Or(s.Personal, other.Personal)
	return s
}

const (
	// MaxSpan is the size of a span with the blank line after it: four pages.
	MaxSpan = 256
	// MinSpan is the least that Settings.Span may be.
	MinSpan = 16

	maxHops = 4
)

func oneOf[T ~string](what string, value T, values ...T) error {
	if value != "" && !slices.Contains(values, value) {
		return fmt.Errorf("%.40q is not a %s; use one of %v", value, what, values)
	}
	return nil
}

// Check reports a value that no model could use.
func (s Settings) Check() error {
	inRange := func(v float32) bool { return v == 0 || v >= 0.01 && v <= 100 }
	switch {
	case !inRange(s.Gate.Temperature) || !inRange(s.Gate.Scale):
		return fmt.Errorf("the gate's temperature and scale must be from 0.01 to 100, not %g and %g", s.Gate.Temperature, s.Gate.Scale)
	case s.Span != 0 && (s.Span < MinSpan || s.Span > MaxSpan):
		return fmt.Errorf("a span holds %d to %d tokens, not %d", MinSpan, MaxSpan, s.Span)
	case s.Hops < 0 || s.Hops > maxHops:
		return fmt.Errorf("a turn takes 1 to %d hops, not %d", maxHops, s.Hops)
	case s.History < 0 || s.CheckEvery < 0:
		return fmt.Errorf("the history's budget and the turns between checks cannot be negative")
	case !(s.Access.Confidence >= 0 && s.Access.Confidence <= 1):
		return fmt.Errorf("a confidence is from 0 to 1, not %g", s.Access.Confidence)
	}
	return cmp.Or(
		oneOf("mode", s.Mode, Tiered, RAG, Flat),
		oneOf("kind of triage", s.Triage, TriagePlatform, TriageStrict),
		oneOf("paste policy", s.Paste, PastePermissive, PasteBySize, PasteStrict),
		oneOf("policy for personal data", s.Personal, PersonalKeep, PersonalRedact, PersonalQuarantine),
		oneOf("way to verify", s.Verify, VerifyOff, VerifyFreed, VerifyKept))
}
