package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/record"
)

func withFiles(t *testing.T, namesAndTexts ...string) *Store {
	s := open(t)
	for i := 0; i < len(namesAndTexts); i += 2 {
		r, text := record.Record{Tier: record.L3, Provenance: record.Provenance{Name: namesAndTexts[i]}}, namesAndTexts[i+1]
		_, err := s.Add(t.Context(), r, text, divide(text, 256))
		require.NoError(t, err)
	}
	return s
}

func TestAMessageNamesFiles(t *testing.T) {
	s := withFiles(t, "docs/notice.txt", "1", "old-notice.txt", "2", "a/README.md", "3", "b/README.md", "4", "stdin", "5", "Größe.txt", "6",
		"通知.txt", "7")
	for message, want := range map[string]string{
		"What is in notice.txt?":              "1",
		"Compare NOTICE.TXT, old-notice.txt.": "12",
		"Read README.md":                      "34",
		`Read b\README.md`:                    "4",
		"Is there a notice on stdin?":         "",
		"And notice.txt.bak or mynotice.txt?": "",
		"Was steht in „Gro\u0308ße.txt“?":     "6",
		"请看通知.txt里有什么":                        "7",
	} {
		spans, err := s.Documents(Asker{}).Named(t.Context(), message)
		require.NoError(t, err)
		got := ""
		for _, span := range spans {
			got += span.Text
		}
		assert.Equal(t, want, got, message)
	}
}

func TestAFilesNameIsSearched(t *testing.T) {
	const bakery, rules, list = "We close on Monday.", "Give notice of pets in a txt file.", "Bread costs three."
	s := withFiles(t, "notice.txt", bakery, "rules.txt", rules, "price-list.txt", list, "2.txt", "Two.")
	assert.Equal(t, []string{bakery, rules}, search(t, s, "What is in notice.txt?", 9))
	assert.Equal(t, []string{list}, search(t, s, "Show the price list", 9))
	assert.Equal(t, []string{rules, list}, search(t, s, "Do the rules allow bread or pets?", 9))
	assert.Empty(t, search(t, s, "Which price in 2 days?", 9))
}
