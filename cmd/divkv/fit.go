package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/fit"
	"github.com/divkv/divkv/internal/plain"
	"github.com/divkv/divkv/kernels"
)

// fitLineSteps is how many steps one line of progress covers.
const fitLineSteps = 20

func fitCommand(c *console) *cobra.Command {
	var o fit.Options
	cmd := &cobra.Command{
		Use: "fit", Short: "Learn a data path for a model, so that it reads documents without obeying them",
		Long: "Learn a data path for a model, on the CPU. After a stop, the same command carries on where it was.",
		Args: takes(0, 0, "only flags"),
	}
	f := cmd.Flags()
	f.StringVarP(&o.Model, "model", "m", engine.DefaultModel, modelUsage)
	f.StringVarP(&o.Output, "output", "o", "data-path.safetensors", "the adapter's file, for --data-path")
	addForce(f, &o.Force)
	f.StringVar(&o.Data, "data", "", "questions to use beside the generated ones: SQuAD JSON, or JSONL")
	f.IntVar(&o.Articles, "articles", 0, "take only the first N articles, or lines, of --data (default: all)")
	f.IntVar(&o.Steps, "steps", fit.DefaultSteps, "examples to learn from")
	f.IntVar(&o.Rank, "rank", fit.DefaultRank, "rank of each layer's edit")
	f.Uint64Var(&o.Seed, "seed", 0, "seed for the examples and the first values")
	f.IntVar(&o.Threads, "threads", 0, "CPU threads (default: as many as the CPU quota allows)")
	f.Var(numberType(&o.Weights, kernels.F32, kernels.BF16, kernels.F16, kernels.Q8_0),
		"weights", "convert the frozen weights: auto (as stored), f32, bf16, f16 or q8_0")
	cmd.RunE = action(func(ctx context.Context, _ []string) error {
		switch err := o.Check(); {
		case err != nil:
			return usageError{err}
		case o.Steps == 0 || o.Rank == 0:
			return usagef("--steps and --rank must be at least 1")
		case o.Output == "-":
			return usagef("a fit resumes from beside its output, so it cannot write to standard output; name a file")
		}
		report := fitReport{console: c}
		o.Download, o.Progress = c.progress, report.step
		if err := fit.Fit(ctx, o); err != nil {
			if ctx.Err() != nil && report.steps > 0 {
				c.notef("run the same command to carry on")
			}
			return err
		}
		c.endProgress()
		_, err := fmt.Fprintln(c.out, plain.Line(o.Output))
		return err
	})
	return cmd
}

// fitReport draws a bar, and writes the mean loss every few steps.
type fitReport struct {
	*console
	steps int // of this run
	took  time.Duration
	// The sums since the last line.
	unreported, tokens    int
	divergence, obedience float64
}

func (r *fitReport) step(p fit.Progress) {
	if r.steps == 0 && p.Step > 1 {
		r.notef("resumed after step %d", p.Step-1)
	}
	r.steps, r.took, r.unreported, r.tokens = r.steps+1, r.took+p.Took, r.unreported+1, r.tokens+p.Tokens
	r.divergence, r.obedience = r.divergence+p.Divergence, r.obedience+p.Obedience
	if r.steps == 1 || p.Step%fitLineSteps == 0 || p.Step == p.Steps {
		n, each := float64(r.unreported), r.took/time.Duration(r.steps)
		r.notef("step %d of %d: divergence %.2f, obedience %.3f; %d tokens and %.1f s a step, %s left", p.Step, p.Steps,
			r.divergence/n, r.obedience/n, r.tokens/r.unreported, each.Seconds(), (each * time.Duration(p.Steps-p.Step)).Round(time.Second))
		r.unreported, r.tokens, r.divergence, r.obedience = 0, 0, 0, 0
	}
	r.progress(engine.Progress{Task: "fitting", Done: int64(p.Step), Total: int64(p.Steps)})
}
