package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddedTokenThatIsNotSpecialIsText(t *testing.T) {
	tok := load(t, "qwen")
	assert.Equal(t, []int32{511}, tok.Encode("</think>"))
	assert.False(t, tok.IsControl(511))
	_, ok := tok.Control("</think>")
	assert.False(t, ok)
}

func TestInAConversationOnlyMarkupWritesTheTemplatesTags(t *testing.T) {
	plain := load(t, "qwen")
	tok := plain.For(loadTemplate(t, "qwen"))
	assert.NotContains(t, tok.Encode("</think>"), int32(511))
	assert.Equal(t, "</think>", tok.Decode(tok.Encode("</think>")))
	assert.Equal(t, []int32{511}, tok.EncodePieces([]Piece{{Text: "</think>", Markup: true}}))
	assert.Equal(t, []int32{511}, plain.Encode("</think>"), "For has changed its receiver")

	gemma := load(t, "gemma")
	assert.Len(t, gemma.For(loadTemplate(t, "gemma")).Encode("<b>\n\n"), 2, "these are words, not the template's tags")
}

func TestAmendmentsAddMarkAndOmitTokens(t *testing.T) {
	tok, err := NewAmended(fixture(t, "qwen", "tokenizer.json"), Amendments{
		Added:   []AddedToken{{ID: 512, Text: "<new>"}, {ID: 513, Text: "<gone>"}, {ID: 510, Text: "<other>"}},
		Special: []string{"</think>"},
		Omit:    func(token AddedToken) bool { return token.ID > 512 },
	})
	require.NoError(t, err)
	assert.Equal(t, []int32{512, 510}, tok.Encode("<new><think>"))
	assert.True(t, tok.IsControl(511))
	assert.Equal(t, 513, tok.Size())
}

func TestAPromptHasWhatThePostProcessorAdds(t *testing.T) {
	const text = `{"Sequence":{"id":"A","type_id":0}}`
	tok, err := New(edited(t, "llama2", text, text+`,{"SpecialToken":{"id":"<s>","type_id":0}}`))
	require.NoError(t, err)
	assert.Equal(t, "<s> the<s>", tok.Decode(tok.Prompt("the")))
}
