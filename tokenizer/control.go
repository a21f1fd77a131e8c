package tokenizer

import "slices"

// controls holds the control tokens and finds them in markup.
type controls struct {
	is      []bool // by id
	ids     map[string]int32
	lengths [256][]int // of the names that start with each byte, ascending
}

func (c *controls) add(name string, id int32) {
	if name == "" {
		return
	}
	c.ids[name] = id
	lengths := &c.lengths[name[0]]
	if i, known := slices.BinarySearch(*lengths, len(name)); !known {
		*lengths = slices.Insert(*lengths, i, len(name))
	}
}

// cut splits markup around its first control token; of two that start together, the longer.
func (c *controls) cut(markup string) (before string, id int32, after string, found bool) {
	for i := range len(markup) {
		for _, n := range slices.Backward(c.lengths[markup[i]]) {
			if i+n > len(markup) {
				continue
			}
			if id, ok := c.ids[markup[i:i+n]]; ok {
				return markup[:i], id, markup[i+n:], true
			}
		}
	}
	return markup, 0, "", false
}
