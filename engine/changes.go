package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/turn"
)

// writer returns the ledger's, under the workspace's settings.
func (w *Workspace) writer() *ledger.Writer {
	if w.session == nil {
		return w.ledger.Writer(ledger.Author{})
	}
	return w.session.Writer()
}

// write makes a change with the workspace to itself, and has the pools and the archives follow it.
func (w *Workspace) write(ctx context.Context, body func(*ledger.Writer) (ledger.Change, error)) (ledger.Change, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change, err := body(w.writer())
	if failure := w.follow(ctx, change); failure != nil {
		err = errors.Join(err, failure)
	}
	return change, err
}

// writeWithModel is write for a change that the model has a part in.
func (w *Workspace) writeWithModel(ctx context.Context, body func(*turn.Session) (ledger.Change, error)) (ledger.Change, error) {
	if err := w.mayWriteWithModel(); err != nil {
		return ledger.Change{}, err
	}
	return w.write(ctx, func(*ledger.Writer) (ledger.Change, error) {
		defer w.session.KV.Flush(ctx)
		return body(w.session)
	})
}

func (w *Workspace) mayWriteWithModel() error {
	if w.session == nil {
		return ledger.ErrNoModel
	}
	return w.ledger.Writable()
}

// follow deletes the KV of removed records from the pools and the archives.
func (w *Workspace) follow(ctx context.Context, change ledger.Change) (err error) {
	for _, warning := range change.Warnings {
		w.later.Add("%s", warning)
	}
	if !change.Removed {
		return nil
	}
	if w.own != nil {
		err = w.own.KV.Forget(change)
	}
	// The text is gone, so its KV goes too even if the caller has given up.
	return errors.Join(err, w.purge(context.WithoutCancel(ctx)))
}

// upkeep runs with the workspace to itself. It may run behind every caller, so a policy's panic is its error.
func (w *Workspace) upkeep(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("upkeep panicked: %v", cause)
		}
	}()
	change, err := w.own.Upkeep(ctx)
	err = errors.Join(err, w.follow(ctx, change))
	if !change.Removed { // or follow has tried what is pending
		err = errors.Join(err, w.purge(ctx))
	}
	if err != nil {
		return err
	}
	return w.session.Check(ctx)
}
