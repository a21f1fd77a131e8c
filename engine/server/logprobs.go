package server

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/divkv/divkv/engine"
)

// leastLogprob stands for minus infinity, which JSON lacks. It is OpenAI's value.
const leastLogprob = -9999

func finite(logprob float32) float32 {
	if logprob >= leastLogprob {
		return logprob
	}
	return leastLogprob
}

// spell names a token. One that is part of a character is spelt in bytes, so that no two share a name.
func (m *model) spell(token int32) string {
	text := m.engine.Tokenizer().Bytes(token)
	if utf8.Valid(text) {
		return string(text)
	}
	name := "bytes:"
	for _, b := range text {
		name += fmt.Sprintf(`\x%02x`, b)
	}
	return name
}

// textLogprobs is the shape of /v1/completions.
type textLogprobs struct {
	Tokens   []string             `json:"tokens"`
	Logprobs []*float32           `json:"token_logprobs"`
	Top      []map[string]float32 `json:"top_logprobs"`
	Offsets  []int                `json:"text_offset"` // in characters, from the start of the prompt
}

func (m *model) textLogprobs(c *engine.Continuation, echo bool, hidden int) *textLogprobs {
	tokens := slices.Concat(c.PromptTokens, c.Tokens)
	logprobs, top := slices.Concat(c.PromptLogprobs, c.Logprobs), slices.Concat(c.PromptTop, c.Top)
	l, offset := &textLogprobs{[]string{}, []*float32{}, []map[string]float32{}, []int{}}, 0
	for i, token := range tokens {
		if i >= len(c.PromptTokens) || echo && i >= hidden {
			var logprob *float32
			var likeliest map[string]float32
			if i > 0 { // nothing predicts the first
				logprob = new(finite(logprobs[i-1]))
				likeliest = map[string]float32{}
				for j := 0; len(top) > 0 && j < len(top[i-1]); j++ {
					likeliest[m.spell(top[i-1][j].Token)] = finite(top[i-1][j].Logprob)
				}
				likeliest[m.spell(token)] = *logprob
			}
			l.Tokens, l.Logprobs = append(l.Tokens, m.spell(token)), append(l.Logprobs, logprob)
			l.Top, l.Offsets = append(l.Top, likeliest), append(l.Offsets, offset)
		}
		for _, b := range m.engine.Tokenizer().Bytes(token) {
			if i >= hidden && utf8.RuneStart(b) {
				offset++
			}
		}
	}
	return l
}

// chatLogprobs is the shape of /v1/chat/completions.
type chatLogprobs struct {
	Content []tokenLogprob `json:"content"`
}

type tokenLogprob struct {
	Token   string         `json:"token"`
	Logprob float32        `json:"logprob"`
	Bytes   []int          `json:"bytes"`
	Top     []tokenLogprob `json:"top_logprobs,omitzero"`
}

func (m *model) tokenLogprob(token int32, logprob float32) tokenLogprob {
	t := tokenLogprob{Token: m.spell(token), Logprob: finite(logprob), Bytes: []int{}}
	for _, b := range m.engine.Tokenizer().Bytes(token) {
		t.Bytes = append(t.Bytes, int(b))
	}
	return t
}

func (m *model) chatLogprobs(c *engine.Completion) *chatLogprobs {
	l := &chatLogprobs{Content: []tokenLogprob{}}
	for i, token := range c.Tokens {
		if m.engine.Tokenizer().IsControl(token) { // which is not in the content
			continue
		}
		t := m.tokenLogprob(token, c.Logprobs[i])
		t.Top = []tokenLogprob{}
		for j := 0; len(c.Top) > 0 && j < len(c.Top[i]); j++ {
			t.Top = append(t.Top, m.tokenLogprob(c.Top[i][j].Token, c.Top[i][j].Logprob))
		}
		l.Content = append(l.Content, t)
	}
	return l
}
