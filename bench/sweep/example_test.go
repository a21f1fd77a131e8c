package sweep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/divkv/divkv/bench/sweep"
	"github.com/divkv/divkv/engine"
)

func Example() {
	options := &engine.Options{Model: "random:tiny", Device: "cpu"}
	plan := sweep.Plan{Name: "lengths"}
	for _, tokens := range []int{2, 4} {
		plan.Points = append(plan.Points, sweep.Point{
			Settings: sweep.Fields("tokens", tokens), Trials: 3, Engine: options, Work: sweep.Work{Decode: tokens},
			Run: func(ctx context.Context, t sweep.Trial) (sweep.Row, error) {
				result, err := t.Engine.Generate(ctx, "Call me", engine.Generation{MaxTokens: tokens})
				if err != nil {
					return sweep.Row{}, err
				}
				return sweep.Fields("generated", len(result.Tokens), "text", result.Text), nil
			},
		})
	}
	results, err := sweep.Run(context.Background(), plan, sweep.Options{}) // with a Dir it would resume
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		row := result.Row(sweep.Fields("generated", sweep.Median(result.Values("generated"))))
		fmt.Println(row.Int("tokens"), row.Int("n"), row.Float("generated"), row.Text("random_weights"))
	}
	// Output:
	// 2 3 2 true
	// 4 3 4 true
}
