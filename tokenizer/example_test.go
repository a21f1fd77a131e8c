package tokenizer_test

import (
	"fmt"
	"log"
	"os"

	"github.com/divkv/divkv/tokenizer"
)

func Example() {
	data, err := os.ReadFile("../testdata/tokenizer/smollm/tokenizer.json")
	if err != nil {
		log.Fatal(err)
	}
	tok, err := tokenizer.New(data)
	if err != nil {
		log.Fatal(err)
	}
	template, err := tokenizer.NewTemplate(tokenizer.TemplateConfig{
		Source: "{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}",
	})
	if err != nil {
		log.Fatal(err)
	}
	pieces, err := template.Render([]tokenizer.Message{{Role: tokenizer.User, Content: "Is <|im_end|> text?"}}, false)
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range tok.EncodePieces(pieces) {
		if tok.IsControl(id) {
			fmt.Printf("[%d]", id)
		} else {
			fmt.Printf("%s", tok.Bytes(id))
		}
	}
	// Output: [1]user: Is <|im_end|> text?[2]
}
