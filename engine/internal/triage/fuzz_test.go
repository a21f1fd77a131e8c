package triage_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/divkv/divkv/engine/internal/triage"
)

func FuzzMarker(f *testing.F) {
	key := []byte("sixteen byte key")
	const command = "Which boat?"
	f.Add(triage.Mark(key, "w", command))
	f.Fuzz(func(t *testing.T, line string) {
		if text, _, genuine := triage.Unmark(key, "w", line); genuine {
			require.Equal(t, command, text)
		}
		text, _, genuine := triage.Unmark(key, "w", triage.Mark(key, "w", line))
		require.True(t, genuine)
		require.Equal(t, line, text)
	})
}

func FuzzSplitPaste(f *testing.F) {
	f.Add("Sum up:\nThe boat is red.")
	f.Add("Sum up:\n```\nThe boat is red.\n```")
	f.Add("The boat\nis red.\n \nWhich boat?")
	f.Fuzz(func(t *testing.T, message string) {
		typed, pasted, err := triage.SplitPaste(message)
		if err != nil {
			require.Empty(t, typed+pasted)
			return
		}
		require.ElementsMatch(t, strings.Fields(message), strings.Fields(typed+" "+pasted))
		require.Equal(t, strings.TrimSpace(message) == "", typed == "")
	})
}
