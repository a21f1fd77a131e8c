package ledger

import (
	"context"
	"fmt"

	"github.com/divkv/divkv/engine/internal/store"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/engine/setting"
)

// Author is on whose behalf texts are admitted.
type Author struct {
	Tenant string
	Access record.Access
	// Personal counts only in a workspace that has no such policy of its own.
	Personal setting.Personal
	// Gate is strict triage, or nil.
	Gate Gate
}

// Writer changes records for one author. After an error they are as they were, unless a method says otherwise.
type Writer struct {
	ledger *Ledger
	author Author
}

// Writer returns one for an author.
func (l *Ledger) Writer(a Author) *Writer {
	if own := l.Saved().Settings.Personal; own != "" && own != setting.PersonalKeep {
		a.Personal = own
	}
	return &Writer{l, a}
}

// Spoken returns the provenance of what the author says, or is told.
func (w *Writer) Spoken(channel record.Channel) record.Provenance {
	a := w.author.Access
	return record.Provenance{Channel: channel, Owner: a.User, Purpose: a.Purpose, Scope: a.Scope}
}

// Change is what a Writer has stored. The caller follows it even when an error comes with it.
type Change struct {
	// Records are those that the call added, changed or revoked, as they now are or last were.
	Records []record.Record
	// Removed is set if text has gone. Keys, in hexadecimal, are then the KV that the pools must forget, and
	// Commands says whether that of the standing commands must go too. What archives hold is in Keys.Purges.
	Removed  bool
	Keys     []string
	Commands bool
	Warnings []string
}

// transaction is a Change in the making.
type transaction struct {
	store  *store.Store
	model  *Model // may be nil
	quota  int    // in tokens; there is none unless it is positive
	change Change
}

// A change is long if it adds so many bytes, adds or removes so many texts, or may rewrite so many tokens.
const longBytes, longTexts, longTokens = 1 << 18, 1 << 8, 1 << 18

// transactOnAll is transact for a change whose length grows with the workspace.
func (w *Writer) transactOnAll(ctx context.Context, body func(*transaction) error) (Change, error) {
	tokens, err := w.ledger.store.Tokens(ctx)
	if err != nil {
		return Change{}, err
	}
	return w.transact(ctx, tokens > longTokens, body)
}

// transact makes one change. Other processes go on reading during one that is long.
func (w *Writer) transact(ctx context.Context, long bool, body func(*transaction) error) (Change, error) {
	l := w.ledger
	if err := l.Writable(); err != nil {
		return Change{}, err
	}
	t := &transaction{model: l.model, quota: l.Saved().Settings.Quota}
	run := l.store.Atomically
	if long {
		run = l.store.AtLength
	}
	err := run(ctx, func(tx *store.Store) error {
		t.store = tx
		return body(t)
	})
	if err != nil {
		return Change{}, err
	}
	if l.store.Lingering() {
		t.warn("removed text is still in the workspace's files, as they are being read or the disk is full; the next change erases it")
	}
	return t.change, nil
}

// ready returns an error unless the workspace can admit text.
func (w *Writer) ready() error {
	if err := w.ledger.Writable(); err != nil {
		return err
	}
	if w.ledger.model == nil {
		return ErrNoModel
	}
	return nil
}

func (t *transaction) warn(format string, args ...any) {
	t.change.Warnings = append(t.change.Warnings, fmt.Sprintf(format, args...))
}

// finish enforces the quota, which spares one record, and reports the records as they then are.
func (t *transaction) finish(ctx context.Context, spare record.ID, ids ...record.ID) error {
	if _, err := t.enforceQuota(ctx, spare); err != nil {
		return err
	}
	return t.report(ctx, ids)
}

func (t *transaction) report(ctx context.Context, ids []record.ID) error {
	for _, id := range ids {
		r, err := t.store.Get(ctx, id)
		if err != nil {
			return err
		}
		t.change.Records = append(t.change.Records, r)
	}
	return nil
}

// Flag adds a finding of the periodic check to the audit log.
func (w *Writer) Flag(ctx context.Context, first record.ID, lastTurn int) error {
	return w.ledger.store.Log(ctx, record.Event{Action: record.Flag, Record: first, Turn: lastTurn, Cause: "periodic check"})
}
