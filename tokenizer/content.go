package tokenizer

import (
	"slices"
	"strings"
)

// contents returns what the template makes of the message at each place of a layout.
//
// It shows the template every other message, and then the rest. So each lies between two placeholders,
// and its extent is known whatever it spells. What comes back is only ever text. A message that would
// change the markup around it stays as it was written.
func (c conversation) contents(l layout, stands func(message int) string) ([]string, error) {
	contents := make([]string, len(l.message))
	for place, message := range l.message {
		contents[place] = c.messages[message].Content
	}
	for half := range min(2, len(l.message)) {
		shown := c.everyOther(l, half)
		text, err := c.run(func(i int) string {
			if shown[i] {
				return c.messages[i].Content
			}
			return stands(i)
		})
		if err != nil {
			return nil, err
		}
		got := cutAtPlaceholders(text)
		if !slices.Equal(got.message, slices.DeleteFunc(slices.Clone(l.message), func(i int) bool { return shown[i] })) {
			continue
		}
		stretch := 0
		for place, message := range l.message {
			if !shown[message] {
				stretch++
			} else if rest, ok := strings.CutPrefix(got.markup[stretch], l.markup[place]); ok {
				if content, ok := strings.CutSuffix(rest, l.markup[place+1]); ok {
					contents[place] = content
				}
			}
		}
	}
	return contents, nil
}

// everyOther picks the messages that stand only at even places, or only at odd ones. It leaves out any
// that could forge a placeholder.
func (c conversation) everyOther(l layout, half int) []bool {
	shown := make([]bool, len(c.messages))
	for place := half; place < len(l.message); place += 2 {
		shown[l.message[place]] = !strings.ContainsAny(c.messages[l.message[place]].Content, marks)
	}
	for place := 1 - half; place < len(l.message); place += 2 {
		shown[l.message[place]] = false
	}
	return shown
}
