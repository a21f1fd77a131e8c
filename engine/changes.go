package engine

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/divkv/divkv/engine/internal/ledger"
	"github.com/divkv/divkv/engine/internal/triage"
	"github.com/divkv/divkv/engine/record"
	"github.com/divkv/divkv/kvcache"
)

// writer returns the ledger's, under these settings.
func (w *Workspace) writer() *ledger.Writer {
	author := ledger.Author{Tenant: w.settings.Tenant, Access: w.settings.Access, Personal: w.settings.Personal}
	if w.settings.Triage == TriageStrict {
		author.Gate = w.gate
	}
	return w.ledger.Writer(author)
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

// follow deletes the KV of removed records from the pools and the archives.
func (w *Workspace) follow(ctx context.Context, change ledger.Change) (err error) {
	for _, warning := range change.Warnings {
		w.warnLater("%s", warning)
	}
	if !change.Removed {
		return nil
	}
	if e := w.engine; e != nil {
		err = e.briefly(func() error {
			for _, text := range change.Keys {
				var key kvcache.Key
				if _, err := hex.Decode(key[:], []byte(text[:min(len(text), 2*len(key))])); err == nil {
					e.cache.Forget(key)
					delete(e.arrears, key)
				}
			}
			return e.cache.Scrub()
		})
	}
	// The text is gone, so its KV goes too even if the caller has given up.
	return errors.Join(err, w.purge(context.WithoutCancel(ctx)))
}

// forLedger returns what the ledger knows of the model.
func (w *Workspace) forLedger() (ledger.Model, error) {
	fingerprint, err := w.engine.checkpoint.Fingerprint()
	return ledger.Model{
		Tokenizer: fmt.Sprint(fingerprint), Count: w.count, Span: w.spanSize(), Promotion: w.settings.L2 / 4, Fits: w.fits,
		Keys: func(spans []record.Span) []ledger.KV { return w.listKV(w.plan(w.newSpans(spans), nil)) },
	}, err
}

func (w *Workspace) count(text string) int { return len(w.engine.tokenizer.Encode(text)) }

func (w *Workspace) fits(subject string, commands []triage.Command, active []record.Span) error {
	needs := subject + " needs"
	if len(commands) > 1 {
		needs = "the commands with " + subject + " need"
	}
	if _, err := w.layOut(commands, admitMessage("?"), false, needs); err != nil {
		return err
	}
	if need := countTokens(w.newSpans(active)); need > w.dataTokens || len(active) > maxSpans(w.settings.L2) {
		return fmt.Errorf("L2 has room for %d tokens in %d spans, and trusted results and pins need %d in %d; raise --l2",
			w.dataTokens, maxSpans(w.settings.L2), need, len(active))
	}
	return nil
}
