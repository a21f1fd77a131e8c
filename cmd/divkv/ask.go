package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
)

type askFlags struct {
	turnFlags
	compare bool
}

func askCommand(c *console) *cobra.Command {
	var a askFlags
	cmd := &cobra.Command{
		Use: "ask [-f FILE|DIR]... [-w DIR] QUESTION", Short: "Answer a question about texts of any length",
		Long:    "Answer a question about texts of any length. With -w the files, the question and the answer join\nthat workspace; without it nothing is stored.",
		Example: `  divkv ask -f book.txt "Who is the second mate?"`,
		Args:    takes(1, 1, "one question, in quotes, or - for standard input"),
		RunE:    action(func(ctx context.Context, args []string) error { return a.run(ctx, c, args[0]) }),
	}
	a.add(cmd.Flags())
	cmd.Flags().BoolVar(&a.compare, "compare", false, "answer with a baseline too: rag, or the one that --mode names; neither joins the conversation")
	return cmd
}

func (a *askFlags) run(ctx context.Context, c *console, question string) error {
	if err := a.generation.check(a.asJSON); err != nil {
		return err
	}
	if question == "-" && a.documents.usesInput() {
		return usagef("standard input cannot be both a file and the question")
	}
	question, err := c.text(ctx, question)
	if err != nil {
		return err
	} else if question = strings.TrimSpace(question); question == "" {
		return errors.New("the question is empty")
	}
	modes := a.modes()
	return a.with(ctx, c, func(e *engine.Engine) error {
		var results []*answerJSON
		for i, mode := range modes {
			if a.compare && !a.asJSON {
				fmt.Fprintf(c.out, "%s== %s ==\n", "\n"[:i], mode)
			}
			result, err := a.ask(ctx, c, e, mode, question)
			if err != nil && i > 0 && a.asJSON && ctx.Err() == nil {
				results[0].Warnings = append(results[0].Warnings, "the baseline failed: "+oneLine(err))
				return errors.Join(err, c.printJSON(results[0]))
			} else if err != nil {
				return err
			}
			results, a.documents.encodeAll = append(results, result), false
		}
		if !a.asJSON {
			return nil
		} else if a.compare {
			results[0].Baseline = results[1]
		}
		return c.printJSON(results[0])
	})
}

func (a *askFlags) ask(ctx context.Context, c *console, e *engine.Engine, mode engine.Mode, question string) (*answerJSON, error) {
	w, err := a.openWorkspace(ctx, c, e, mode)
	if err != nil {
		return nil, err
	}
	defer closeWorkspace(c, w)
	if a.storage.Dir == "" || a.compare {
		return a.answer(ctx, c, e, w.Ask, question)
	}
	return a.answer(ctx, c, e, w.Chat, question)
}

// modes returns the mode of each answer.
func (a *askFlags) modes() []engine.Mode {
	switch mode := cmp.Or(a.settings.Mode, engine.Tiered); {
	case !a.compare:
		return []engine.Mode{mode}
	case mode == engine.Tiered:
		return []engine.Mode{engine.Tiered, engine.RAG}
	default:
		return []engine.Mode{engine.Tiered, mode}
	}
}
