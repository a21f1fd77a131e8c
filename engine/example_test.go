package engine_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/engine/record"
)

// A question about a text that is larger than the view. This model has random weights and needs no
// download, so its answer is discarded: leave Model empty for the default one, and stream to os.Stdout.
func Example() {
	ctx := context.Background()
	e, err := engine.Open(ctx, engine.Options{Model: "random:tiny"})
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	w, err := e.NewWorkspace(ctx, engine.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	text, err := os.ReadFile("../testdata/sample/lighthouse.txt")
	if err != nil {
		log.Fatal(err)
	}
	added, err := w.Add(ctx, record.Provenance{Channel: record.Attachment, Name: "lighthouse.txt"}, string(text))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the text is in", added.Tier)

	for range 2 {
		answer, err := w.Ask(ctx, "Who keeps the light?", engine.Generation{MaxTokens: 16, Stream: io.Discard})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("read from %s; KV reused: %t\n", answer.Sources[0].Name, answer.Usage.Reused > 0)
	}
	// Output:
	// the text is in l3
	// read from lighthouse.txt; KV reused: false
	// read from lighthouse.txt; KV reused: true
}
