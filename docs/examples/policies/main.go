// Policies sweeps a recall policy and an isolation policy of its own against those of divkv.
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/divkv/divkv/bench/eval"
	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/isolation"
	"github.com/divkv/divkv/engine/recall"
)

func main() {
	qa := eval.QA{Stored: []int{4 << 10}, Setup: eval.Setup{
		Methods: []eval.Method{eval.Tiered},
		Span:    []int{64}, // so that a passage has several spans
		L2:      []int{384},
		Recall:  []eval.Named[recall.Policy]{{Name: "bm25", Policy: recall.BM25{}}, {Name: "coverage", Policy: Coverage{}}},
		Isolation: []eval.Named[isolation.Policy]{
			{Name: "span", Policy: isolation.Span{}}, {Name: "data", Policy: isolation.Data{}}, {Name: "same-record", Policy: SameRecord{}},
		},
	}}
	flag.StringVar(&qa.Engines.Base.Model, "m", engine.DefaultModel, "the model")
	flag.StringVar(&qa.Questions.Path, "data", "", "SQuAD JSON or JSONL (default: generated questions)")
	flag.IntVar(&qa.Limit, "limit", 8, "the most cases")
	flag.Parse()

	ctx := context.Background()
	plan, err := qa.Plan(ctx)
	if err != nil {
		log.Fatal(err)
	}
	results, err := sweep.Run(ctx, plan, sweep.Options{})
	if err == nil {
		err = qa.Report(results).WriteTable(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
