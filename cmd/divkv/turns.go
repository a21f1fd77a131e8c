package main

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/rerank"
	"github.com/divkv/divkv/internal/wire"
)

// turnFlags are those that ask and chat share.
type turnFlags struct {
	session
	generation generationFlags
	documents  documentFlags
	asJSON     bool
	tracePath  string

	traces *os.File // made at the first answer, so that a failure leaves an earlier one alone
	timing timingJSON
}

func (t *turnFlags) add(f *pflag.FlagSet) {
	t.flags, f.SortFlags = f, false
	t.documents.add(f)
	t.storage.add(f)
	t.loading.add(f)
	t.generation.add(f)
	t.settings.addTurn(f)
	under(f, groupStorage, t.storage.addShared)
	f.StringVar(&t.tracePath, "trace", "", "write a line of JSON for each tiered answer: its attention by layer, tier and span")
	f.BoolVar(&t.asJSON, "json", false, "print one JSON object for each answer")
}

// with reads the files, loads the models, and runs body.
func (t *turnFlags) with(ctx context.Context, c *console, body func(*engine.Engine) error) error {
	if err := t.documents.read(ctx, c); err != nil {
		return err
	}
	if target, err := os.Stat(t.tracePath); err == nil {
		for _, input := range slices.Concat(t.documents.files, t.documents.skills) {
			if info, err := os.Stat(input.Name); err == nil && os.SameFile(info, target) {
				return usagef("--trace would overwrite %s, which is an input", input.Name)
			}
		}
	}
	defer func() { _ = t.traces.Close() }() // each write has reported its own error
	var reranker *rerank.Lazy
	e, err := timed(&t.timing.Load, func() (*engine.Engine, error) {
		e, err := t.openEngine(ctx, c)
		if err == nil {
			reranker, err = t.settings.openRecall(ctx, c, t.loading.Threads)
		}
		return e, err
	})
	if e != nil {
		defer e.Close()
	}
	if err != nil {
		return err
	}
	defer reranker.Close()
	return body(e)
}

// openWorkspace opens the workspace in a mode, and adds the files.
func (t *turnFlags) openWorkspace(ctx context.Context, c *console, e *engine.Engine, mode engine.Mode) (*engine.Workspace, error) {
	return timed(&t.timing.Index, func() (*engine.Workspace, error) {
		settings := t.settings.Settings
		settings.Mode = mode
		w, err := e.OpenWorkspace(ctx, t.storage.Storage, settings)
		if err != nil {
			return nil, err
		}
		if _, err := t.documents.fill(ctx, c, w, t.storage.Dir != ""); err != nil {
			closeWorkspace(c, w)
			return nil, err
		}
		return w, nil
	})
}

type turnFunc func(context.Context, string, engine.Generation) (*engine.Answer, error)

// answer runs a turn, and shows all of it but its JSON.
func (t *turnFlags) answer(ctx context.Context, c *console, e *engine.Engine, turn turnFunc, message string) (*answerJSON, error) {
	endLine := c.stream(&t.generation.Generation, !t.asJSON)
	a, err := turn(ctx, message, t.generation.Generation)
	if err = endLine(err); err != nil {
		return nil, err
	}
	if !t.asJSON {
		c.summarise(a, e.Info())
	}
	for _, warning := range a.Warnings {
		c.warnf("%s", warning)
	}
	by := wire.NewEngine(e.Info(), a.Pools)
	if t.tracePath != "" && a.Trace != nil {
		if t.traces == nil {
			t.traces, err = os.Create(t.tracePath)
		}
		if err == nil {
			err = json.NewEncoder(t.traces).Encode(traceJSON{wire.NewTrace(a), by})
		}
	}
	return newAnswerJSON(a, by, t.timing), err
}

// traceJSON is a line of the file of --trace.
type traceJSON struct {
	*wire.Trace
	wire.Engine
}
