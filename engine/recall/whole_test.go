package recall

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARequestForASummaryIsNotSearchedForItsOwnWords(t *testing.T) {
	for query, whole := range map[string]bool{
		"Summarise this book": true, "Give me a summary, please.": true, "What are the main points?": true,
		"What’s the novel about?": true, "TL;DR": true,
		"Summarise the chapter on whales": false, "Where is the book?": false, "What is the main mast?": false,
		"Tell me about Stubb": false, "": false,
	} {
		assert.Equal(t, whole, asksForTheWhole(query), query)
	}
}
