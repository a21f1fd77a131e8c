package dataset

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t testing.TB, text string) ([]Case, error) {
	path := filepath.Join(t.TempDir(), "set")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Read(path)
}

const (
	lines = `{"question": "Who?", "answers": ["Ann"], "ctxs": [{"title": "T", "text": "No."}, {"text": "Yes.", "isgold": true}]}
{"question": "Where?", "answers": ["oslo"], "ctxs": [{"text": " "}, {"text": "In Oslo."}]}
`
	squad = `{"data": [{"title": "T", "paragraphs": [{"context": "One.", "qas": [{"question": "None?", "answers": []}]},
{"context": "Two.", "qas": [{"question": "Which?", "answers": [{"text": "Two"}, {"text": "Two"}]}]}]}]}`
)

func TestBothFormatsAreReadHoweverTheyAreSaved(t *testing.T) {
	for text, want := range map[string][]Case{
		lines: {
			{Question: "Who?", Answers: []string{"Ann"}, Passages: []Passage{{"T", "No."}, {"", "Yes."}}, Gold: []int{1}},
			{Question: "Where?", Answers: []string{"oslo"}, Passages: []Passage{{"", "In Oslo."}}, Gold: []int{0}, Article: 1},
		},
		squad: {{Question: "Which?", Answers: []string{"Two"}, Passages: []Passage{{"T", "One."}, {"T", "Two."}}, Gold: []int{1}}},
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
			got, err := read(t, saved)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

func TestABadSetNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "no question",
		lines + "\n{\"question\": \"?\"}": `line 4: it needs "question"`,
		lines + `{"question": "cut`:       "line 3: unexpected EOF",
		"[1]":                             "line 1: json: cannot unmarshal array",
	} {
		_, err := read(t, text)
		assert.ErrorContains(t, err, want)
	}
}
