package engine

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
	// L1 is the budget of the commands in tokens, by default a quarter of the model's window but at
	// most 8K. L2 is that of the data in a view, with the engine's few words around it: by default
	// half the window but at most 1K, because small models are easily distracted.
	L1 int `json:"l1,omitempty"`
	L2 int `json:"l2,omitempty"`
	// History is how much of L2 the latest turns may take: by default three eighths, or three
	// quarters where there are no documents. In flat mode it is by default all that fits.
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
	// CheckEvery, unless 0, has upkeep read the whole conversation for slow poisoning after so many turns.
	CheckEvery int `json:"-"`
	// Tenant keeps this workspace's records and KV apart from those of other tenants.
	Tenant string        `json:"-"`
	Access record.Access `json:"-"`
}

// or fills in the remembered settings that s lacks.
func (s Settings) or(other Settings) Settings {
	s.L1, s.L2, s.History = cmp.Or(s.L1, other.L1), cmp.Or(s.L2, other.L2), cmp.Or(s.History, other.History)
	s.Quota, s.Span = cmp.Or(s.Quota, other.Quota), cmp.Or(s.Span, other.Span)
	s.Triage, s.Paste, s.Personal = cmp.Or(s.Triage, other.Triage), cmp.Or(s.Paste, other.Paste), cmp.Or(s.Personal, other.Personal)
	return s
}

const maxHops = 4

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
	case s.Span != 0 && (s.Span < minSpanTokens || s.Span > spanTokens):
		return fmt.Errorf("a span holds %d to %d tokens, not %d", minSpanTokens, spanTokens, s.Span)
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

func (e *Engine) settle(s Settings) (Settings, error) {
	if err := s.Check(); err != nil {
		return s, err
	}
	window := e.config.Window
	s = s.or(Settings{L1: min(window/4, 8<<10, e.options.L1), L2: min(window/2, 1<<10, e.options.L2), Span: spanTokens})
	s.Mode, s.Verify = cmp.Or(s.Mode, Tiered), cmp.Or(s.Verify, VerifyOff)
	s.Gate = kernels.Gate{Temperature: cmp.Or(s.Gate.Temperature, 1), Scale: cmp.Or(s.Gate.Scale, 1)}
	if s.Isolation == nil {
		s.Isolation = isolation.Span{}
	}
	if s.Recall == nil {
		s.Recall = recall.BM25{}
	}
	if s.Upkeep == nil {
		s.Upkeep = upkeep.Attended{}
	}
	for i, b := range []struct{ budget, pool int }{{s.L1, e.options.L1}, {s.L2, e.options.L2}} {
		switch {
		case b.budget < 0 || b.budget > window:
			return s, fmt.Errorf("an L%d budget of %d tokens does not fit the model's window of %d; lower --l%[1]d", i+1, b.budget, window)
		case b.budget > b.pool:
			return s, fmt.Errorf("an L%d budget of %d tokens does not fit the engine's pool of %d; raise Options.L%[1]d", i+1, b.budget, b.pool)
		}
	}
	return s, nil
}
