package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/plain"
)

type askFlags struct {
	loading         engineFlags
	settings        settingsFlags
	generation      generationFlags
	documents       documentFlags
	asJSON, compare bool
}

func askCommand(c *console) *cobra.Command {
	var a askFlags
	cmd := &cobra.Command{
		Use: "ask [-f FILE|DIR]... QUESTION", Short: "Answer a question about texts of any length",
		Example: `  divkv ask -f book.txt "Who is the second mate?"`,
		Args:    takes(1, 1, "one question, in quotes, or - for standard input"),
		RunE:    action(func(ctx context.Context, args []string) error { return a.run(ctx, c, args[0]) }),
	}
	f := cmd.Flags()
	a.documents.add(f)
	a.loading.add(f)
	a.settings.add(f)
	a.generation.add(f)
	f.BoolVar(&a.compare, "compare", false, "answer with a baseline too: rag, or the one that --mode names")
	f.BoolVar(&a.asJSON, "json", false, "print one JSON object")
	return cmd
}

func (a *askFlags) run(ctx context.Context, c *console, question string) error {
	if err := a.generation.check(a.asJSON); err != nil {
		return err
	}
	if question == "-" && slices.Contains(a.documents.paths, "-") {
		return usagef("standard input cannot be both a file and the question")
	}
	question, err := c.text(ctx, question)
	if err != nil {
		return err
	}
	if err := a.documents.read(ctx, c); err != nil {
		return err
	}
	var timing timingJSON
	a.loading.Fit = a.settings.Settings
	e, err := timed(&timing.Load, func() (*engine.Engine, error) { return a.loading.open(ctx, c) })
	if err != nil {
		return err
	}
	defer e.Close()

	modes := []engine.Mode{a.settings.Mode}
	if a.compare && a.settings.Mode == engine.Tiered {
		modes = []engine.Mode{engine.Tiered, engine.RAG}
	} else if a.compare {
		modes = []engine.Mode{engine.Tiered, a.settings.Mode}
	}
	var results []*answerJSON
	for i, mode := range modes {
		if a.compare && !a.asJSON {
			fmt.Fprintf(c.out, "%s== %s ==\n", "\n"[:i], mode)
		}
		result, err := a.answer(ctx, c, e, mode, question, timing)
		if err != nil {
			return err
		}
		results = append(results, result)
		a.documents.encodeAll = false
	}
	if !a.asJSON {
		return nil
	}
	if a.compare {
		results[0].Baseline = results[1]
	}
	return c.printJSON(results[0])
}

func (a *askFlags) answer(ctx context.Context, c *console, e *engine.Engine, mode engine.Mode, question string, timing timingJSON) (*answerJSON, error) {
	settings := a.settings.Settings
	settings.Mode = mode
	w, err := timed(&timing.Index, func() (*engine.Workspace, error) {
		w, err := e.NewWorkspace(ctx, settings)
		if err == nil {
			err = a.documents.fill(ctx, c, w)
		}
		return w, err
	})
	if w != nil {
		defer w.Close()
	}
	if err != nil {
		return nil, err
	}
	if !a.asJSON {
		a.generation.Stream = plain.Writer{To: c.out}
	}
	answer, err := w.Ask(ctx, question, a.generation.Generation)
	if err != nil {
		return nil, err
	}
	if !a.asJSON {
		if _, err := fmt.Fprintln(c.out); err != nil {
			return nil, err
		}
		c.summarise(answer, e.Info())
	}
	for _, warning := range answer.Warnings {
		c.warnf("%s", warning)
	}
	return newAnswerJSON(answer, e.Info(), timing), nil
}
