package engine

import (
	"context"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/record"
)

var (
	// ErrNoRecord is in the error for an ID that the workspace does not have.
	ErrNoRecord = ledger.ErrNoRecord
	// ErrBusy is in the error of opening a workspace that another process still writes after five seconds.
	ErrBusy = ledger.ErrBusy
	// ErrRefused is in the error for a command that strict triage did not admit.
	ErrRefused = ledger.ErrRefused
)

// Text is a text and where it comes from.
type Text struct {
	From record.Provenance
	Text string
}

// Add admits a text, which triage places by its provenance alone: a system prompt or skill in L1, a
// small trusted tool result in L2, and all else in L3. It is indexed, and not yet encoded. Line ends
// become "\n".
//
// A new version of a Source keeps the pin and the labels that it does not give anew.
// A text that the workspace has already, with the same provenance, costs nothing and returns its
// record. After an error the workspace is as it was, except that it remembers an ErrRefused.
func (w *Workspace) Add(ctx context.Context, from record.Provenance, text string) (record.Record, error) {
	return only(w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.Add(ctx, ledger.Text{From: from, Text: text}) }))
}

// AddAll is Add for many texts, in one write. It stops at an ErrRefused, and keeps what came before.
func (w *Workspace) AddAll(ctx context.Context, texts ...Text) ([]record.Record, error) {
	change, err := w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.Add(ctx, ledgerTexts(texts)...) })
	return change.Records, err
}

func ledgerTexts(texts []Text) []ledger.Text {
	converted := make([]ledger.Text, len(texts))
	for i, text := range texts {
		converted[i] = ledger.Text(text)
	}
	return converted
}

// only returns the record of a change that has at most one.
func only(change ledger.Change, err error) (record.Record, error) {
	if len(change.Records) == 0 {
		return record.Record{}, err
	}
	return change.Records[0], err
}

// Records returns the workspace's records, oldest first, whatever their state and its Access.
func (w *Workspace) Records(ctx context.Context) ([]record.Record, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.ledger.Records(ctx)
}

// Read returns a record and its text.
func (w *Workspace) Read(ctx context.Context, id record.ID) (r record.Record, text string, err error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.ledger.Read(ctx, id)
}

// Log returns the audit log, oldest first.
func (w *Workspace) Log(ctx context.Context) ([]record.Event, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.ledger.Events(ctx)
}

// Edit supersedes a record with a new version, and returns that. The old text stays until it is revoked,
// or collected to meet the quota.
func (w *Workspace) Edit(ctx context.Context, id record.ID, text string) (record.Record, error) {
	return only(w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.Edit(ctx, id, text) }))
}

// Pin puts the user's words in L1 as a typed field, where they stay word for word.
func (w *Workspace) Pin(ctx context.Context, field record.Channel, text string) (record.Record, error) {
	return only(w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.Pin(ctx, field, text) }))
}

// PinRecord confirms an imported command or pin, which puts it in L1. Any other document stays data,
// and is held in L2.
func (w *Workspace) PinRecord(ctx context.Context, id record.ID) (record.Record, error) {
	return only(w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.PinRecord(ctx, id) }))
}

// Move puts a record in L2 or L3 as data. That unpins it, and releases it from quarantine. In L3 it
// counts against the quota, as if it were added.
func (w *Workspace) Move(ctx context.Context, id record.ID, to record.Tier) (record.Record, error) {
	return only(w.write(ctx, func(l *ledger.Writer) (ledger.Change, error) { return l.Move(ctx, id, to) }))
}
