package models

import (
	"slices"
)

// turnEnds are control tokens that end a reply, though a checkpoint's settings often list only one.
var turnEnds = []string{"<|endoftext|>", "<|im_end|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>"}

// Stop returns every token that ends a turn or a text, in ascending order.
func (c *Checkpoint) Stop() []int32 {
	ids := slices.Clone(c.stop)
	if t, err := c.Tokenizer(); err == nil {
		for _, name := range append([]string{c.template.EOS}, turnEnds...) {
			if id, ok := t.Control(name); ok {
				ids = append(ids, id)
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id int32) bool { return id < 0 || int(id) >= c.config.Vocabulary })
	slices.Sort(ids)
	return slices.Compact(ids)
}
