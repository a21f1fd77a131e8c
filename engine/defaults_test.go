package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// A workspace that recalls as the divkv command does. This note needs no choice between spans, so
// the reranker is not downloaded.
func ExampleDefaultSettings() {
	ctx, options := context.Background(), engine.Options{Model: "random:tiny"}
	e, err := engine.Open(ctx, options)
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	w, err := e.NewWorkspace(ctx, engine.DefaultSettings(options, func(warning string) { fmt.Println(warning) }))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	if _, err := w.Add(ctx, record.Provenance{Name: "note"}, "The key is under the mat."); err != nil {
		log.Fatal(err)
	}
	answer, err := w.Ask(ctx, "Where is the key?", engine.Generation{MaxTokens: 4})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("read from", answer.Sources[0].Name)
	// Output: read from note
}
